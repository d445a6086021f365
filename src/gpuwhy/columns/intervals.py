"""Arithmetic on spans of time and of rows."""

import numpy as np

from gpuwhy import _core
from gpuwhy.columns.arrays import (
    NULL,
    Array,
    is_sorted,
    last_at_or_before,
    order_by,
    packed_key,
    rows_where,
    take,
    whole_numbers,
)


class Intervals:
    """The union of time intervals."""

    def __init__(self, start: Array, end: Array) -> None:
        order = order_by(start)
        start, end = take(start, order), take(end, order)
        reach = end if is_sorted(end) else np.maximum.accumulate(end)
        opens = np.ones(len(start), bool)
        opens[1:] = start[1:] > reach[:-1]
        self.start: Array = take(start, rows_where(opens))
        self.end: Array = take(reach, rows_where(np.roll(opens, -1)))
        self._before = np.concatenate([[0], np.cumsum(self.end - self.start)])

    @property
    def length(self) -> int:
        return int(self._before[-1])

    def holding(self, time: Array) -> Array:
        """The interval that each time lies in, ends included, or NULL."""
        last = np.searchsorted(self.start, time, "right") - 1
        return np.where(take(self.end, last) >= time, last, NULL)

    def overlap(self, start: Array, end: Array) -> Array:
        """How much of each given interval the union covers."""
        covered = np.empty(len(start), np.int64)
        _core.covered(self.start, self.end, self._before, whole_numbers(start), whole_numbers(end), covered)
        return covered


def rows_between(
    keys: tuple[Array, ...], time: Array, wanted: tuple[Array, ...], start: Array, end: Array
) -> tuple[Array, Array, Array]:
    """An order of the rows, and for each query the stretch of it that has its keys and a time from start to end."""
    columns = [np.concatenate([ours, theirs, theirs]) for ours, theirs in zip(keys, wanted, strict=True)]
    key = packed_key(*columns, np.concatenate([time, start, end]))
    ours, starts, ends = np.split(key, [len(time), len(time) + len(start)])
    order = np.argsort(ours, kind="stable")
    return order, np.searchsorted(ours[order], starts), np.searchsorted(ours[order], ends, "right")


def span_max(values: Array, first: Array, stop: Array) -> Array:
    """The maximum of each values[first:stop] and 0, in one pass however much they overlap."""
    maxima, filled = np.zeros(len(first), values.dtype), np.flatnonzero(stop > first)
    if len(filled):
        cuts, places = np.unique(np.concatenate([first[filled], stop[filled]]), return_inverse=True)
        pieces = np.maximum.reduceat(values[: cuts[-1]], cuts[:-1])
        maxima[filled] = np.maximum(span_reduce(np.maximum, pieces, *np.split(places, 2)), 0)
    return maxima


def span_reduce(operation: np.ufunc, values: Array, first: Array, stop: Array) -> Array:
    """The minimum or maximum of each values[first:stop], none of them empty, in time that nesting cannot square."""
    result, level = np.zeros(len(first), values.dtype), np.log2(np.maximum(stop - first, 1)).astype(np.int64)
    for power in range(int(level.max(initial=NULL)) + 1):  # `values` holds the results for stretches of 2**power
        rows = np.flatnonzero(level == power)
        result[rows] = operation(values[first[rows]], values[stop[rows] - (1 << power)])
        values = operation(values[: -(1 << power)], values[1 << power :])
    return result


def nesting(group: Array, start: Array, end: Array) -> tuple[Array, Array]:
    """The parent and depth of each of some nested intervals, which are sorted by start with the enclosing one first."""
    order = np.argsort(group, kind="stable")
    times = np.concatenate([start[order], np.maximum(end, start + 1)[order]])
    starts, ends = np.split(packed_key(np.tile(group[order], 2), times), 2)
    depth = np.empty(len(group), np.int64)
    depth[order] = np.arange(len(group)) - np.searchsorted(np.sort(ends), starts, "right")
    level = group.astype(np.int64) * (len(group) + 1) + depth
    everyone = np.arange(len(group))
    return np.where(depth > 0, last_at_or_before(level, everyone, level - 1, everyone), NULL), depth
