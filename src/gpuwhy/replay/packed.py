"""Lengths of time in half the memory. Nearly all are under two seconds, and so fit in 32 bits."""

import numpy as np

from gpuwhy.columns.arrays import Array
from gpuwhy.support.threads import in_blocks

_LIMIT = 2**31


class PackedTimes:
    def __init__(self, values: Array) -> None:
        self._short = values.astype(np.int32)
        fits = values.min(initial=0) >= -_LIMIT and values.max(initial=0) < _LIMIT
        self._rows = np.zeros(0, np.intp) if fits else np.flatnonzero(self._short != values)
        self._long = values[self._rows]

    def unpacked(self) -> Array:
        values = np.empty(len(self._short), np.int64)
        in_blocks(len(values), lambda rows: np.copyto(values[rows], self._short[rows]))
        values[self._rows] = self._long
        return values
