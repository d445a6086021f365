"""Finds the kernels' names that a profiler or a screen has cut so short that several kernels may share them."""

from collections import Counter
from collections.abc import Sequence

ELLIPSES = ("…", "...")


def has_open_bracket(text: str) -> bool:
    return any(text.count(left) > text.count(right) for left, right in ("()", "<>", "[]"))


def shared_cut_names(kernels: Sequence[str], has_one_row_each: bool) -> set[str]:
    """Return the cut names that several rows of a table have. A summary `has_one_row_each` kernel."""
    rows = Counter(kernels)
    cut = {name for name in rows if name.endswith(ELLIPSES) or has_open_bracket(name)}
    if has_one_row_each:
        cut |= _cut_unmarked(rows)
    return {name for name in cut if rows[name] > 1}


def _cut_unmarked(rows: Counter[str]) -> set[str]:
    """Return the names that reach the table's edge, and have more rows than ranks that print at once would explain.

    A screen leaves no mark where it cuts. A name that has its parameters is whole.
    """
    edge = max(map(len, rows), default=0)
    ranks = max((count for name, count in rows.items() if len(name) < edge), default=1)
    return {name for name, count in rows.items() if len(name) == edge and count > ranks and not name.endswith(")")}
