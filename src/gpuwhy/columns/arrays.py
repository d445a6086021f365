"""Joins and groups on whole columns. Results that are sometimes compact or shared are always read-only."""

from collections.abc import Collection

import numpy as np

from gpuwhy import _core
from gpuwhy.columns.compact import ROW as ROW
from gpuwhy.columns.compact import Array as Array
from gpuwhy.columns.compact import all_rows, as_slice, constant, frozen, is_constant

NULL = -1
_KEY_LIMIT = 2**62
_FEW = 16
_EQUAL, _AT_OR_BEFORE, _AT_OR_AFTER = range(3)


def rows_where(mask: Array) -> Array:
    return all_rows(len(mask)) if mask.all() else frozen(np.flatnonzero(mask).astype(ROW))


def take(values: Array, rows: Array, missing: int = NULL) -> Array:
    """`values[rows]`, with `missing` where a row is NULL. The result may share `values`' memory."""
    if not len(values):
        return constant(missing, len(rows), values.dtype)
    if (stretch := as_slice(rows)) and stretch.stop <= len(values):
        return frozen(values[stretch])
    if is_constant(rows) and len(rows) > 1:
        return np.broadcast_to(take(values, rows[:1], missing), len(rows))
    if is_constant(values) and (values[0] == missing or rows.min(initial=0) >= 0):
        return np.broadcast_to(values[:1], len(rows))
    taken = np.empty(len(rows), values.dtype)
    _core.gather(values, rows, np.array([missing]).astype(values.dtype), taken)
    return frozen(taken)


def scattered(values: Array, rows: Array, size: int, missing: int = NULL) -> Array:
    """The reverse of `take`: a column with these values in these rows. It may be `values` itself."""
    if as_slice(rows) == slice(0, size):
        return frozen(values)
    column = np.full(size + 1, missing, values.dtype)  # the extra row takes those that are NULL
    column[rows.astype(np.intp, copy=False)] = values
    return frozen(column[:size])


def null_where(mask: Array, values: Array) -> Array:
    """May be `values` itself."""
    return frozen(values | -mask.view(np.int8) if mask.any() else values)


def is_among(values: Array, wanted: Collection[int]) -> Array:
    """For a few wanted values, `np.isin` is many times slower."""
    if is_constant(values):
        return np.full(len(values), values[0] in wanted)
    if len(wanted) > _FEW:
        return np.isin(values, list(wanted))
    mask = np.zeros(len(values), bool)
    for value in wanted:
        mask |= values == int(value)
    return mask


def packed_key(*columns: Array) -> Array:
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
    if len(varying := _varying(columns)) == 1:
        return bool(as_slice(varying[0]) or (varying[0][1:] >= varying[0][:-1]).all())
    return not varying or _core.is_sorted(varying)


def order_by(*columns: Array) -> Array:
    """A stable order, by the first column first."""
    if is_sorted(*columns):
        return all_rows(len(columns[0]))
    # Rows mostly come in the order of the last key, and NumPy sorts short integers in linear time.
    if len(columns) == 1 or is_sorted(columns[-1]):
        key = packed_key(*(columns[:-1] or columns))
        key = key.astype(np.uint16) if key.max() < 2**16 else key
    else:
        key = packed_key(*columns)
    return frozen(np.argsort(key, kind="stable").astype(ROW))


def group_ids(*columns: Array) -> Array:
    """Numbers the distinct rows from 0, in sorted order."""
    varying = [column for column in _varying(columns) if column.min() != column.max()]
    if not varying:
        return constant(0, len(columns[0]))
    key = packed_key(*varying)
    if (size := int(key.max()) + 1) < 4 * len(key):
        return take(np.cumsum(mask_of(key, size), dtype=ROW) - 1, key)
    starts = np.flatnonzero(run_starts(key))  # sorting a value of each run is enough
    return np.repeat(np.unique(key[starts], return_inverse=True)[1].astype(ROW), np.diff(starts, append=len(key)))


def last_rows(group: Array) -> Array:
    """Of each group, for groups that are numbered from 0."""
    ends = np.flatnonzero(run_ends(group))
    return max_by(take(group, ends), ends, int(take(group, ends).max(initial=NULL)) + 1)


def distinct(values: Array) -> Array:
    """In rising order, without a sort where they lie close together."""
    if is_constant(values) or not len(values):
        return values[:1]
    low, high = int(values.min()), int(values.max())
    if high - low > 4 * len(values):
        return np.unique(values[run_starts(values)])
    if 0 <= low <= high < 4 * len(values):
        return np.flatnonzero(mask_of(values, high + 1))
    return np.flatnonzero(mask_of(np.subtract(values, low, dtype=np.int64), high - low + 1)) + low


def _search(keys: tuple[Array, ...], wanted: tuple[Array, ...], match: int) -> Array:
    if len(wanted[0]) > 1 and all(map(is_constant, wanted)):
        return np.broadcast_to(_search(keys, tuple(column[:1] for column in wanted), match), len(wanted[0]))
    found = np.full(len(wanted[0]), NULL, ROW)
    if len(keys[0]) and len(found):
        alike = [is_constant(a) and is_constant(b) and a[0] == b[0] for a, b in zip(keys[:-1], wanted, strict=False)]
        keys, wanted = (
            tuple(c for c, skip in zip(side, [*alike, False], strict=True) if not skip) for side in (keys, wanted)
        )
        _core.search(keys, found[:0] if is_sorted(*keys) else order_by(*keys), wanted, match, found)
    return frozen(found)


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


def split_by(group: Array, rows: Array) -> list[Array]:
    """These rows, apart for each of their groups and in their order."""
    rows = take(rows, order_by(take(group, rows)))
    return np.split(rows, np.flatnonzero(run_starts(take(group, rows)))[1:])


def previous_in_group(group: Array) -> Array:
    """The nearest earlier row with the same group, or NULL."""
    if is_constant(group):
        return all_rows(len(group)) - ROW(1)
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


def whole_numbers(values: Array) -> Array:
    return values.astype(np.int64) if values.dtype.kind == "f" else values


def sum_by(group: Array, values: Array, size: int) -> Array:
    """A NULL group is the last, here and in `max_by`."""
    totals = np.zeros(size, np.int64)
    if is_constant(values) and not values[0]:
        return totals
    _core.scatter(group, whole_numbers(values), True, totals)
    return totals


def max_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    maxima = np.full(size, missing, np.int64)
    _core.scatter(group, whole_numbers(values), False, maxima)
    return maxima


def last_of_largest(group: Array, values: Array, size: int) -> Array:
    """For each group that has any, the last of its rows with the largest value. A NULL group is left out."""
    best = np.full(size, NULL, ROW)
    _core.last_of_largest(group, values, best)
    rows: Array = best[best != NULL]
    return rows


def median_by(group: Array, values: Array, size: int, missing: int = NULL) -> Array:
    """The lower median of each group."""
    medians = np.full(size, missing, np.int64)
    _core.medians(group, whole_numbers(values), medians)
    return medians


def median(values: Array, missing: int = 0) -> int:
    if not len(values):
        return missing
    group = constant(0, len(values))
    lower = int(median_by(group, values, 1)[0])
    is_halved = 2 * np.count_nonzero(values <= lower) == len(values)
    return int(lower / 2 + values[values > lower].min() / 2) if is_halved else lower


def mask_of(rows: Array, size: int) -> Array:
    mask = np.zeros(size, bool)
    mask[as_slice(rows) or rows.astype(np.intp, copy=False)] = True
    return mask
