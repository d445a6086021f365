"""Marks the numbers that decide a verdict, as opposed to those that are merely mechanical."""

from typing import Annotated, TypeAlias, TypeVar

_Number = TypeVar("_Number", int, float)
# Write `_SLOW_FACTOR: Threshold[int] = 4` beside the rule, under a comment that says where the number comes from.
# scripts/check_thresholds.py finds each, and requires some test to fail when it moves tenfold either way.
Threshold: TypeAlias = Annotated[_Number, "threshold"]
