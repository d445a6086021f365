"""A table for people or for their scripts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ResultTable:
    """A table has rows of cells, with None for an empty one. `decimals` gives by title the places of its floats."""

    titles: Sequence[str]
    rows: Iterable[Sequence[Any]]
    decimals: dict[str, int] = field(default_factory=dict)
