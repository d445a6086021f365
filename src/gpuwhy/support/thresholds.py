"""Marks the numbers that decide an answer, as opposed to those that are merely mechanical."""

from typing import Annotated, TypeAlias, TypeVar

_Value = TypeVar("_Value")
# Write `_SLOW_FACTOR: Threshold[int] = 4` beside the rule, under a comment that says where the number comes from.
# scripts/check_thresholds.py finds each, and requires a test to fail when it moves tenfold either way.
Threshold: TypeAlias = Annotated[_Value, "threshold"]
