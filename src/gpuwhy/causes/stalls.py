"""Host time that went to starting up or to the tracer, and not to the program."""

import re

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.trace.arrays import (
    NULL,
    Array,
    Intervals,
    distinct,
    find,
    group_ids,
    last_at_or_before,
    mask_of,
    median,
    median_by,
    previous_in_group,
    take,
)
from gpuwhy.trace.roles import SUBMITS, SYNCS, Role
from gpuwhy.trace.schema import Ranges, StallKind, Stalls

LOADING = (StallKind.MODULE_LOADING, StallKind.FUNCTION_LOADING, StallKind.COMPILATION)
_SURELY_COLD_NS = 1_000_000
_CONTEXT_CREATION_NS = 10_000_000
_COLD_FACTOR = 3
_LIBRARY_START_NS = 100_000_000
_LIBRARY_FACTOR = 100
# What the runtime asks the driver as it starts.
_FIRST_CALL = re.compile(r"cu(Init|DeviceGet|ModuleGetLoadingMode|DriverGetVersion|GetProcAddress)")


def _enclosing_calls(program: Program, stalls: Stalls | Ranges) -> Array:
    """The call in which each stall lies. Where a stall does not say its thread, any thread's will do."""
    calls, outer = program.calls, np.flatnonzero(program.is_outermost)
    thread = take(program.thread, find((calls.process, calls.thread), (stalls.process, stalls.thread)))
    same_thread = last_at_or_before(program.thread[outer], calls.start[outer], thread, stalls.start)
    any_thread = np.searchsorted(calls.start[outer], stalls.start, "right") - 1
    call = take(outer, np.where((stalls.process == NULL) | (stalls.thread == NULL), any_thread, same_thread))
    return np.where(take(calls.end, call) >= stalls.end, call, NULL)


def _of_kind(program: Program, *kinds: StallKind) -> Stalls:
    return program.trace.stalls.rows(np.isin(program.trace.stalls.kind, kinds))


def stalled_calls(program: Program, kind: StallKind) -> Array:
    call = _enclosing_calls(program, _of_kind(program, kind))
    return mask_of(call[call != NULL], len(program.calls))


def stalled_time(program: Program, kinds: tuple[StallKind, ...], start: Array, end: Array) -> Array:
    return covered_time(program, _of_kind(program, *kinds), start, end)


def covered_time(program: Program, stalls: Stalls | Ranges, start: Array, end: Array) -> Array:
    """Per call: how much of a span of its thread's time these cover."""
    calls = program.calls
    thread = take(program.thread, find((calls.process, calls.thread), (stalls.process, stalls.thread)))
    thread = np.where(
        (stalls.process == NULL) | (stalls.thread == NULL),
        take(program.thread, _enclosing_calls(program, stalls)),
        thread,
    )
    covered = np.zeros(len(calls), np.int64)
    for one in distinct(thread[thread != NULL]):
        rows = np.flatnonzero(program.thread == one)
        covered[rows] = Intervals(stalls.start[thread == one], stalls.end[thread == one]).overlap(
            start[rows], end[rows]
        )
    return np.maximum(covered, 0)


def context_creations(program: Program) -> Array:
    """Without a record of it, the first very long call before a process's first work created its context."""
    calls = program.calls
    if len(_of_kind(program, StallKind.CONTEXT_CREATION)) or program.trace.origin.tracer == "torch":
        return stalled_calls(program, StallKind.CONTEXT_CREATION)
    submits = np.flatnonzero(program.has_role(*SUBMITS))
    long = np.flatnonzero((calls.duration >= _CONTEXT_CREATION_NS) & ~program.has_role(Role.STARTUP))
    first_work = take(submits, find((calls.process[submits],), (calls.process[long],)), len(calls))
    # In a trace that begins in mid-run, a sync or a copy may have waited for work that it does not show.
    opening = find((calls.process,), (calls.process[long],))
    from_the_start = np.array([bool(_FIRST_CALL.match(program.strings[name])) for name in calls.name[opening]], bool)
    began = program.per_call(program.activities.start, 2**62)[long] - calls.start[long]
    waits = program.has_role(*SYNCS, Role.COPY, Role.ASYNC_COPY)[long]
    long = long[(long <= first_work) & (~waits | from_the_start & (began >= _CONTEXT_CREATION_NS))]
    return mask_of(long[np.unique(calls.process[long], return_index=True)[1]], len(calls))


def _library_starts(program: Program, own: Array) -> Array:
    """cuDNN and its kin load their code in whatever call they make first, often cudaFree(0) or a getter."""
    calls, rows = program.calls, np.flatnonzero(program.has_role(Role.OTHER, Role.FREE))
    usual = median_by(calls.name[rows], own[rows], len(program.strings))[calls.name[rows]]
    is_rare = np.bincount(calls.name[rows])[calls.name[rows]] <= 2
    starts = (own[rows] >= _LIBRARY_START_NS) & (is_rare | (own[rows] > _LIBRARY_FACTOR * usual))
    return mask_of(rows[starts & bool(len(program.activities))], len(calls))


def startup_time(program: Program, own: Array) -> Array:
    """Per call: the part of its own time that a second run of the same code would not take."""
    calls = program.calls
    whole = program.has_role(Role.STARTUP) | context_creations(program) | _library_starts(program, own)
    startup = np.where(whole, own, stalled_time(program, LOADING, calls.start, calls.end))

    launches = np.flatnonzero(program.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH) & (program.own_activity != NULL))
    activity = program.own_activity[launches]
    what = group_ids(calls.process[launches], program.activities.graph[activity], program.activities.name[activity])
    first, length = previous_in_group(what) == NULL, own[launches]
    usual = median_by(what[~first], length[~first], len(launches), median(length[~first], median(length)))[what]
    # In a trace that begins after warm-up, a kernel's first launch is not its first.
    from_the_start = np.isin(calls.process[launches], calls.process[startup > 0])
    cold = first & (length > _COLD_FACTOR * usual) & (from_the_start | (length > _SURELY_COLD_NS))
    startup[launches[cold]] = np.maximum(startup[launches], length - usual)[cold]
    return np.where(program.is_outermost, np.minimum(startup, own), 0)
