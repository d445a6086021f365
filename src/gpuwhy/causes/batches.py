"""Calls that make several copies, as cudaMemcpyBatchAsync does."""

import numpy as np

from gpuwhy.causes.functions import calls_to
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import find, mask_of, take
from gpuwhy.columns.types import Rows
from gpuwhy.platforms.roles import is_batch_of_copies
from gpuwhy.trace.tables.activities import Memory


def activities_of(program: Program, calls: Rows) -> Rows:
    """Return all the activities that these calls launched."""
    if not len(calls):
        return calls
    return np.flatnonzero(take(mask_of(calls, len(program.calls)), program.launcher, False))


def first_activities(program: Program, calls: Rows) -> Rows:
    """Return for each of these calls the first activity that it launched, or NULL."""
    rows = activities_of(program, calls)
    return take(rows, find((program.launcher[rows],), (calls,)))


def staged_copies(program: Program) -> Rows:
    """Return the copies of pageable memory in batches.

    The driver stages them one at a time, also once their call has returned, and their stream stands still meanwhile.
    """
    copies = activities_of(program, calls_to(program, is_batch_of_copies))
    return copies[program.host_memory[copies] == Memory.PAGEABLE] if len(copies) else copies
