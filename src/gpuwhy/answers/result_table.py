"""A table for people or for their scripts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ResultTable:
    """None is an empty cell. `decimals` gives, by title, the places to which a float is printed."""

    titles: Sequence[str]
    rows: Iterable[Sequence[Any]]
    decimals: dict[str, int] = field(default_factory=dict)
