"""Adds long runs of like records to a written-out trace at once. Times are microseconds."""

import numpy as np
from written import FREE

from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls


def _rows(written, table, name, start, length, **columns):
    start = 1000 * np.asarray(start, np.int64)
    name = written.draft.strings.index(name)
    written.draft.add(table.of(start=start, end=start + 1000 * length, name=name, process=1, **columns))


def calls(written, function, start, length):
    """Add a call at each start, and return their correlation ids."""
    correlation = np.array([next(written.ids) for _ in start], np.int64)
    _rows(written, Calls, function, start, length, thread=1, result=0, correlation=correlation)
    return correlation


def kernels(written, name, launched, start, length):
    """Add a kernel at each start, all in one stream. Each launch call takes 5."""
    correlation = calls(written, "cudaLaunchKernel", launched, 5)
    place = {"device": 0, "context": 1, "stream": FREE}
    _rows(written, Activities, name, start, length, kind=ActivityKind.KERNEL, correlation=correlation, **place)
