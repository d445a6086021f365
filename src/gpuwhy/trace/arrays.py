"""Joins, groups and interval arithmetic on whole columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NULL = -1
_KEY_LIMIT = 2**62


def take(values: Array, rows: Array, missing: int = NULL) -> Array:
    """`values[rows]`, with `missing` where a row is NULL."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)
    return np.where(rows >= 0, values[rows], values.dtype.type(missing))


def _packed(*columns: Array) -> Array:
    """One int64 per row that sorts as the tuple of the columns does."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns if len(key) else ():
        low = int(column.min())
        span = int(column.max()) - low + 1
        if size * span >= _KEY_LIMIT:
            key, column = np.unique(key, return_inverse=True)[1], np.unique(column, return_inverse=True)[1]
            size, low, span = int(key.max()) + 1, 0, int(column.max()) + 1
        key, size = key * span + (column.astype(np.int64) - low), size * span
    return key


def order_by(*columns: Array) -> Array:
    """A stable order, by the first column first."""
    return np.argsort(_packed(*columns), kind="stable")


def group_ids(*columns: Array) -> Array:
    """Numbers the distinct rows from 0, in sorted order."""
    key = _packed(*columns)
    if len(key) and key.max() < 4 * len(key):
        return (np.cumsum(np.bincount(key) > 0) - 1)[key]
    return np.unique(key, return_inverse=True)[1]


def _joint_keys(left: tuple[Array, ...], right: tuple[Array, ...]) -> tuple[Array, Array]:
    key = _packed(*(np.concatenate(pair) for pair in zip(left, right, strict=True)))
    return key[: len(left[0])], key[len(left[0]) :]


def find(rows: tuple[Array, ...], wanted: tuple[Array, ...]) -> Array:
    """For each wanted tuple, the first row equal to it, or NULL."""
    if not len(rows[0]) or not len(wanted[0]):
        return np.full(len(wanted[0]), NULL)
    keys, queries = _joint_keys(rows, wanted)
    order = np.argsort(keys, kind="stable")
    found = order[np.minimum(np.searchsorted(keys[order], queries), len(keys) - 1)]
    return np.where(keys[found] == queries, found, NULL)


def _nearest(group: Array, position: Array, wanted_group: Array, wanted_position: Array, before: bool) -> Array:
    if not len(group) or not len(wanted_group):
        return np.full(len(wanted_group), NULL)
    keys, queries = _joint_keys((group, position), (wanted_group, wanted_position))
    order = np.argsort(keys, kind="stable")
    place = np.searchsorted(keys[order], queries, "right") - 1 if before else np.searchsorted(keys[order], queries)
    found = order[np.clip(place, 0, len(keys) - 1)]
    return np.where((place >= 0) & (place < len(keys)) & (group[found] == wanted_group), found, NULL)


def last_at_or_before(group: Array, position: Array, wanted_group: Array, wanted_position: Array) -> Array:
    """For each query, the last row of its group that is not after its position, or NULL."""
    return _nearest(group, position, wanted_group, wanted_position, before=True)


def first_at_or_after(group: Array, position: Array, wanted_group: Array, wanted_position: Array) -> Array:
    """For each query, the first row of its group that is not before its position, or NULL."""
    return _nearest(group, position, wanted_group, wanted_position, before=False)


def run_starts(*columns: Array) -> Array:
    """True where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def run_ends(*columns: Array) -> Array:
    return np.roll(run_starts(*columns), -1)


def previous_in_group(group: Array) -> Array:
    """The nearest earlier row with the same group, or NULL."""
    order = np.argsort(group, kind="stable")
    previous = np.empty(len(group), np.int64)
    previous[order] = np.where(run_starts(group[order]), NULL, np.roll(order, 1))
    return previous


def running_max(group: Array, values: Array) -> Array:
    """The maximum so far within each group, for rows sorted by group."""
    key = _packed(group, values)
    return values[np.maximum.accumulate(np.where(key == np.maximum.accumulate(key), np.arange(len(key)), 0))]


def sum_by(group: Array, values: Array, size: int) -> Array:
    totals = np.zeros(size, np.int64)
    np.add.at(totals, group, values.astype(np.int64, copy=False))
    return totals


def max_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    maxima = np.full(size, missing, np.int64)
    np.maximum.at(maxima, group, values.astype(np.int64, copy=False))
    return maxima


def median_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    """The lower median of each group."""
    counts = np.bincount(group, minlength=size)
    middle = np.where(counts > 0, np.cumsum(counts) - counts + (counts - 1) // 2, NULL)
    return take(values[order_by(group, values)].astype(np.int64), middle, missing)


def median(values: Array, missing: int = 0) -> int:
    return int(np.median(values)) if len(values) else missing


def mask_of(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask


class Intervals:
    """The union of time intervals."""

    def __init__(self, start: Array, end: Array) -> None:
        order = np.argsort(start, kind="stable")
        start, reach = start[order], np.maximum.accumulate(end[order])
        opens = np.ones(len(start), bool)
        opens[1:] = start[1:] > reach[:-1]
        self.start: Array = start[opens]
        self.end: Array = reach[np.roll(opens, -1)]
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
        covered: Array = self._covered_until(end) - self._covered_until(start)
        return covered

    def _covered_until(self, time: Array) -> Array:
        count = np.searchsorted(self.start, time, "right")
        beyond = np.where(count > 0, np.maximum(take(self.end, count - 1) - time, 0), 0)
        covered: Array = self._before[count] - beyond
        return covered


def rows_between(
    keys: tuple[Array, ...], time: Array, wanted: tuple[Array, ...], start: Array, end: Array
) -> tuple[Array, Array, Array]:
    """An order of the rows, and for each query the stretch of it that has its keys and a time from start to end."""
    columns = [np.concatenate([ours, theirs, theirs]) for ours, theirs in zip(keys, wanted, strict=True)]
    key = _packed(*columns, np.concatenate([time, start, end]))
    ours, starts, ends = np.split(key, [len(time), len(time) + len(start)])
    order = np.argsort(ours, kind="stable")
    return order, np.searchsorted(ours[order], starts), np.searchsorted(ours[order], ends, "right")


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
    starts, ends = _joint_keys((group[order], start[order]), (group[order], np.maximum(end, start + 1)[order]))
    depth = np.empty(len(group), np.int64)
    depth[order] = np.arange(len(group)) - np.searchsorted(np.sort(ends), starts, "right")
    level = group * (len(group) + 1) + depth
    everyone = np.arange(len(group))
    return np.where(depth > 0, last_at_or_before(level, everyone, level - 1, everyone), NULL), depth
