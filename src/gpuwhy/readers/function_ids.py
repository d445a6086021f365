"""Names for the files that give an API function only by CUPTI's number."""

from functools import cache
from pathlib import Path
from typing import Literal

Domain = Literal["runtime", "driver"]


@cache
def _names(domain: Domain) -> list[str]:
    text = Path(__file__).with_suffix(".txt").read_text()
    return text.split(f"[{domain}]")[1].split("[")[0].split()


def function_name(domain: Domain, number: int) -> str:
    names = _names(domain)
    return names[number] if 0 <= number < len(names) and names[number] != "-" else f"unknown_{domain}_function_{number}"
