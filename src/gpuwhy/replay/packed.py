"""A way to keep lengths of time in half the memory."""

import numpy as np

from gpuwhy.columns.types import Times
from gpuwhy.support.threads import in_blocks

_SHORT = np.iinfo(np.int32)


class PackedTimes:
    """This is a column of times in 32 bits, which hold about two seconds. The few longer times are kept apart."""

    def __init__(self, values: Times) -> None:
        self._short = values.astype(np.int32)
        all_fit = values.min(initial=0) >= _SHORT.min and values.max(initial=0) <= _SHORT.max
        self._long_rows = np.zeros(0, np.intp) if all_fit else np.flatnonzero(self._short != values)
        self._long = values[self._long_rows]

    def unpacked(self) -> Times:
        """Return the times as a new column of 64 bits, which the caller may change."""
        values = np.empty(len(self._short), np.int64)
        in_blocks(len(values), lambda rows: np.copyto(values[rows], self._short[rows]))
        values[self._long_rows] = self._long
        return values
