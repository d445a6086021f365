"""Joins, groups and interval arithmetic on whole columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuwhy import _core

Array = NDArray[Any]
NULL = -1
ROW = np.int32  # the type of row and node numbers, at half the memory of NumPy's own
_KEY_LIMIT = 2**62
_EQUAL, _AT_OR_BEFORE, _AT_OR_AFTER = range(3)


def constant(value: Any, length: int, dtype: Any = ROW) -> Array:
    """A read-only column that takes no memory."""
    return np.broadcast_to(np.asarray(value).astype(dtype), length)


def is_constant(values: Array) -> bool:
    return values.strides == (0,) and len(values) > 0


def each(change: Callable[[Array], Array], values: Array) -> Array:
    """Applies an element-wise change, and keeps a constant column constant."""
    return np.broadcast_to(change(values[:1]), len(values)) if is_constant(values) else change(values)


def all_rows(count: int) -> Array:
    return np.arange(count, dtype=ROW)


def rows_where(mask: Array) -> Array:
    return np.flatnonzero(mask).astype(ROW)


def take(values: Array, rows: Array, missing: int = NULL) -> Array:
    """`values[rows]`, with `missing` where a row is NULL."""
    if not len(values):
        return np.full(len(rows), missing, values.dtype)
    if is_constant(values) and (values[0] == missing or rows.min(initial=0) >= 0):
        return np.broadcast_to(values[:1], len(rows))
    taken = np.empty(len(rows), values.dtype)
    _core.gather(values, rows, np.array([missing]).astype(values.dtype), taken)
    return taken


def _packed(*columns: Array) -> Array:
    """One int64 per row that sorts as the tuple of the columns does."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in _varying(columns):
        low = int(column.min())
        span = int(column.max()) - low + 1
        if size * span >= _KEY_LIMIT:
            key, column = np.unique(key, return_inverse=True)[1], np.unique(column, return_inverse=True)[1]
            size, low, span = int(key.max()) + 1, 0, int(column.max()) + 1
        if span > 1:
            key *= span
            key += column
            key -= low
            size *= span
    return key


def _varying(columns: tuple[Array, ...]) -> list[Array]:
    return [column for column in columns if len(column) and not is_constant(column)]


def is_sorted(*columns: Array) -> bool:
    return not (varying := _varying(columns)) or _core.is_sorted(varying)


def order_by(*columns: Array) -> Array:
    """A stable order, by the first column first."""
    if is_sorted(*columns):
        return all_rows(len(columns[0]))
    # Rows mostly come in the order of the last key, and NumPy sorts short integers in linear time.
    if len(columns) == 1 or is_sorted(columns[-1]):
        key = _packed(*(columns[:-1] or columns))
        key = key.astype(np.uint16) if key.max() < 2**16 else key
    else:
        key = _packed(*columns)
    return np.argsort(key, kind="stable").astype(ROW)


def group_ids(*columns: Array) -> Array:
    """Numbers the distinct rows from 0, in sorted order. The result may be read-only."""
    varying = [column for column in _varying(columns) if column.min() != column.max()]
    if not varying:
        return constant(0, len(columns[0]))
    key = _packed(*varying)
    if (size := int(key.max()) + 1) < 4 * len(key):
        return take(np.cumsum(mask_of(key, size), dtype=ROW) - 1, key)
    starts = np.flatnonzero(run_starts(key))  # sorting a value of each run is enough
    return np.repeat(np.unique(key[starts], return_inverse=True)[1].astype(ROW), np.diff(starts, append=len(key)))


def distinct(values: Array) -> Array:
    """In rising order, without a sort where they lie close together."""
    if is_constant(values) or not len(values):
        return values[:1]
    low, high = int(values.min()), int(values.max())
    if high - low > 4 * len(values):
        return np.unique(values[run_starts(values)])
    return np.flatnonzero(mask_of(np.subtract(values, low, dtype=np.int64), high - low + 1)) + low


def _search(keys: tuple[Array, ...], wanted: tuple[Array, ...], match: int) -> Array:
    found = np.full(len(wanted[0]), NULL, ROW)
    if len(keys[0]) and len(found):
        alike = [is_constant(a) and is_constant(b) and a[0] == b[0] for a, b in zip(keys[:-1], wanted, strict=False)]
        keys, wanted = (
            tuple(c for c, skip in zip(side, [*alike, False], strict=True) if not skip) for side in (keys, wanted)
        )
        _core.search(keys, found[:0] if is_sorted(*keys) else order_by(*keys), wanted, match, found)
    return found


def find(rows: tuple[Array, ...], wanted: tuple[Array, ...]) -> Array:
    """For each wanted tuple, the first row equal to it, or NULL."""
    return _search(rows, wanted, _EQUAL)


def last_at_or_before(group: Array, position: Array, wanted_group: Array, wanted_position: Array) -> Array:
    """For each query, the last row of its group that is not after its position, or NULL."""
    return _search((group, position), (wanted_group, wanted_position), _AT_OR_BEFORE)


def first_at_or_after(group: Array, position: Array, wanted_group: Array, wanted_position: Array) -> Array:
    """For each query, the first row of its group that is not before its position, or NULL."""
    return _search((group, position), (wanted_group, wanted_position), _AT_OR_AFTER)


def run_starts(*columns: Array) -> Array:
    """True where a row differs from the one before it."""
    starts = np.zeros(len(columns[0]), bool)
    starts[:1] = True
    for column in _varying(columns):
        starts[1:] |= column[1:] != column[:-1]
    return starts


def run_ends(*columns: Array) -> Array:
    return np.roll(run_starts(*columns), -1)


def previous_in_group(group: Array) -> Array:
    """The nearest earlier row with the same group, or NULL."""
    if len(group) and not NULL <= group.min() <= group.max() < 16 * len(group):
        group = group_ids(group)
    previous = np.empty(len(group), ROW)
    _core.previous_in_group(group, int(group.max(initial=0)) + 1, previous)
    return previous


def running_max(group: Array, values: Array) -> Array:
    """The maximum so far within each group, for rows sorted by group."""
    maxima = np.empty(len(group), np.int64)
    _core.running_max(group, values, maxima)
    return maxima


def _whole(values: Array) -> Array:
    return values.astype(np.int64) if values.dtype.kind == "f" else values


def sum_by(group: Array, values: Array, size: int) -> Array:
    """A NULL group is the last, here and in `max_by`."""
    totals = np.zeros(size, np.int64)
    _core.scatter(group, _whole(values), True, totals)
    return totals


def max_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    maxima = np.full(size, missing, np.int64)
    _core.scatter(group, _whole(values), False, maxima)
    return maxima


def median_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    """The lower median of each group."""
    medians = np.full(size, missing, np.int64)
    _core.medians(group, _whole(values), medians)
    return medians


def median(values: Array, missing: int = 0) -> int:
    if not len(values):
        return missing
    upper = len(values) // 2
    ordered = np.partition(values, upper)
    return int(ordered[upper] if len(values) % 2 else ordered[:upper].max() / 2 + ordered[upper] / 2)


def sparse(rows: Array, values: Array, size: int) -> Array:
    """A read-only column of times that is 0 in all other rows."""
    if not values.any():
        return constant(0, size, np.int64)
    column = np.zeros(size, np.int64)
    column[rows] = values
    return column


def mask_of(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[rows] = True
    return mask


class Intervals:
    """The union of time intervals."""

    def __init__(self, start: Array, end: Array) -> None:
        if not is_sorted(start):
            order = order_by(start)
            start, end = take(start, order), take(end, order)
        reach = np.maximum.accumulate(end)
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
        covered = np.empty(len(start), np.int64)
        _core.covered(self.start, self.end, self._before, _whole(start), _whole(end), covered)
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
    times = np.concatenate([start[order], np.maximum(end, start + 1)[order]])
    starts, ends = np.split(_packed(np.tile(group[order], 2), times), 2)
    depth = np.empty(len(group), np.int64)
    depth[order] = np.arange(len(group)) - np.searchsorted(np.sort(ends), starts, "right")
    level = group.astype(np.int64) * (len(group) + 1) + depth
    everyone = np.arange(len(group))
    return np.where(depth > 0, last_at_or_before(level, everyone, level - 1, everyone), NULL), depth
