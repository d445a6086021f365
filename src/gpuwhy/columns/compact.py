"""Columns that take next to no memory: constant ones, mostly zero ones, and row numbers in their own order."""

import mmap
import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ROW = np.int32  # the type of row and node numbers, at half the memory of NumPy's own
_WORTH_MAPPING = 1 << 16
_countings: "WeakValueDictionary[int, Array]" = WeakValueDictionary()


def constant(value: Any, length: int, dtype: Any = ROW) -> Array:
    """A read-only column that takes no memory."""
    return np.broadcast_to(np.asarray(value).astype(dtype), length)


def frozen(values: Array) -> Array:
    """A read-only view, so that a write fails for all data and not only for some."""
    view = values.view()
    view.flags.writeable = False
    return view


def is_constant(values: Array) -> bool:
    return values.strides == (0,) and len(values) > 0


def compacted(values: Array) -> Array:
    """As a constant, if it is one."""
    is_uniform = len(values) and not is_constant(values) and values[0] == values[-1] and (values == values[0]).all()
    return constant(values[0], len(values), values.dtype) if is_uniform else values


def each(change: Callable[[Array], Array], values: Array) -> Array:
    """Applies an element-wise change, and keeps a constant column constant."""
    return np.broadcast_to(change(values[:1]), len(values)) if is_constant(values) else change(values)


def all_rows(count: int) -> Array:
    """Read-only. These share their memory, and `take` knows them and their slices, and copies nothing for them."""
    known = (reference() for reference in _countings.valuerefs())
    counting = next((rows for rows in known if rows is not None and len(rows) >= count), None)
    if counting is None:
        counting = np.arange(count, dtype=ROW)
        counting.flags.writeable = False
        _countings[id(counting)] = counting
    return counting[:count]


def as_slice(rows: Array) -> slice | None:
    """For rows that were cut from `all_rows` with no step."""
    is_counted = id(rows.base) in _countings and len(rows) and rows.strides == (rows.itemsize,)
    return slice(int(rows[0]), int(rows[-1]) + 1) if is_counted else None


def sparse(rows: Array, values: Array, size: int) -> Array:
    """A read-only column of times that is 0 in all other rows."""
    if not values.any():
        return constant(0, size, np.int64)
    if size < _WORTH_MAPPING or sys.platform == "win32":
        column = np.zeros(size, np.int64)
    else:  # pages that are never written take no memory
        column = np.frombuffer(mmap.mmap(-1, 8 * size, mmap.MAP_PRIVATE), np.int64)
    filled = np.flatnonzero(values != 0)
    column[rows[filled]] = values[filled]
    return frozen(column)


def sparsened(values: Array) -> Array:
    return sparse(all_rows(len(values)), values, len(values))
