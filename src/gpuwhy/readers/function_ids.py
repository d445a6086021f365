"""Names for the files that give an API function only by CUPTI's number."""

from functools import cache
from pathlib import Path
from typing import Literal

Domain = Literal["runtime", "driver"]


@cache
def _names(domain: Domain) -> list[str]:
    """Return the names of a domain's functions in the order of their numbers, with "-" for an unused number."""
    text = Path(__file__).with_suffix(".txt").read_text()
    after_heading = text.split(f"[{domain}]")[1]
    return after_heading.partition("[")[0].split()


def function_name(domain: Domain, number: int) -> str:
    names = _names(domain)
    is_known = 0 <= number < len(names) and names[number] != "-"
    return names[number] if is_known else f"unknown_{domain}_function_{number}"
