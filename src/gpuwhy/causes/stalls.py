"""Host time that went to starting up or to the tracer, and not to the program."""

import re

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
    Array,
    distinct,
    find,
    group_ids,
    is_among,
    last_at_or_before,
    mask_of,
    median,
    median_by,
    order_by,
    previous_in_group,
    rows_where,
    scattered,
    take,
)
from gpuwhy.columns.compact import constant, is_constant, sparse, sparsened
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.roles import SUBMITS, SYNCS, Role
from gpuwhy.trace.tables.ranges import Ranges
from gpuwhy.trace.tables.stalls import StallKind, Stalls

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
    calls, outer = program.calls, rows_where(program.is_outermost)
    start = take(calls.start, outer)
    same_thread = last_at_or_before(take(program.thread, outer), start, program.thread_of(stalls), stalls.start)
    call = take(outer, np.where(_lacks_thread(stalls), np.searchsorted(start, stalls.start, "right") - 1, same_thread))
    return np.where(take(calls.end, call) >= stalls.end, call, NULL)


def _lacks_thread(stalls: Stalls | Ranges) -> Array:
    mask: Array = (stalls.process == NULL) | (stalls.thread == NULL)
    return mask


def _of_kind(program: Program, *kinds: StallKind) -> Stalls:
    return program.trace[Stalls].rows(np.isin(program.trace[Stalls].kind, kinds))


def stalled_calls(program: Program, kind: StallKind) -> Array:
    stalls = _of_kind(program, kind)
    call = _enclosing_calls(program, stalls) if len(stalls) else np.zeros(0, ROW)
    return mask_of(call[call != NULL], len(program.calls))


def stalled_time(program: Program, kinds: tuple[StallKind, ...], start: Array, end: Array) -> Array:
    return sparsened(covered_time(program, _of_kind(program, *kinds), start, end))


def covered_time(program: Program, stalls: Stalls | Ranges, start: Array, end: Array) -> Array:
    """Per call: how much of a span of its thread's time these cover."""
    if not len(stalls):
        return constant(0, len(start), np.int64)
    thread = np.array(program.thread_of(stalls))
    if (unknown := _lacks_thread(stalls)).any():
        thread[unknown] = take(program.thread, _enclosing_calls(program, stalls.rows(unknown)))
    stalls, thread = stalls.rows(thread != NULL), thread[thread != NULL]
    if is_constant(program.thread):
        return Intervals(stalls.start, stalls.end).overlap(start, end)
    # The threads' times are laid end to end.
    stride = int(max(stalls.end.max(initial=0), end.max(initial=0))) + 1
    theirs, order = thread.astype(np.int64) * stride, order_by(program.thread)
    laid = Intervals(stalls.start + theirs, stalls.end + theirs)
    shift = take(program.thread, order).astype(np.int64) * stride
    return scattered(laid.overlap(take(start, order) + shift, take(end, order) + shift), order, len(order))


def context_creations(program: Program) -> Array:
    """Without a record of it, the first very long call before a process's first work created its context."""
    calls = program.calls
    if len(_of_kind(program, StallKind.CONTEXT_CREATION)) or not program.trace.origin.tracer.sees_context_creation:
        return stalled_calls(program, StallKind.CONTEXT_CREATION)
    submits = np.flatnonzero(program.has_role(*SUBMITS))
    long = np.flatnonzero((calls.duration >= _CONTEXT_CREATION_NS) & ~program.has_role(Role.STARTUP))
    first_work = take(submits, find((take(calls.process, submits),), (calls.process[long],)), len(calls))
    # In a trace that begins in mid-run, a sync or a copy may have waited for work that it does not show.
    opening = find((calls.process,), (calls.process[long],))
    from_the_start = np.array([bool(_FIRST_CALL.match(program.strings[name])) for name in calls.name[opening]], bool)
    began = take(program.activities.start, program.own_activity[long], 2**62) - calls.start[long]
    waits = program.has_role(*SYNCS, Role.COPY, Role.ASYNC_COPY)[long]
    long = long[(long <= first_work) & (~waits | from_the_start & (began >= _CONTEXT_CREATION_NS))]
    return mask_of(long[np.unique(calls.process[long], return_index=True)[1]], len(calls))


def _library_starts(program: Program, own: Array) -> Array:
    """cuDNN and its kin load their code in whatever call they make first, often cudaFree(0) or a getter."""
    calls, may_load = program.calls, program.has_role(Role.OTHER, Role.FREE) & bool(len(program.activities))
    long = np.flatnonzero(may_load & (own >= _LIBRARY_START_NS))
    name = calls.name[long]
    rows = np.flatnonzero(may_load & is_among(calls.name, distinct(name)))
    usual = median_by(calls.name[rows], own[rows], len(program.strings))[name]
    is_rare = np.bincount(calls.name[rows])[name] <= 2
    return mask_of(long[is_rare | (own[long] > _LIBRARY_FACTOR * usual)], len(calls))


def startup_time(program: Program, own: Array) -> Array:
    """Per call: the part of its own time that a second run of the same code would not take."""
    calls = program.calls
    whole = program.has_role(Role.STARTUP) | context_creations(program) | _library_starts(program, own)
    loading = stalled_time(program, LOADING, calls.start, calls.end)
    starting = calls.process[whole & (own > 0) | ~whole & (loading > 0)]
    cold, excess = _cold_launches(program, own, starting)
    rows = np.union1d(np.flatnonzero(whole | (loading > 0)), cold)
    startup, places = np.where(whole[rows], own[rows], loading[rows]), np.searchsorted(rows, cold)
    startup[places] = np.maximum(startup[places], excess)
    return sparse(rows, np.minimum(startup, own[rows]) * program.is_outermost[rows], len(calls))


def _cold_launches(program: Program, own: Array, starting: Array) -> tuple[Array, Array]:
    """First launches that are slow, and by how much. `starting` are the processes that are seen to start up."""
    calls, activities = program.calls, program.activities
    launches = np.flatnonzero(program.is_launch)
    activity = take(program.own_activity, launches)
    what = group_ids(take(calls.process, launches), take(activities.graph, activity), take(activities.name, activity))
    is_first, length = previous_in_group(what) == NULL, take(own, launches)
    first, later = np.flatnonzero(is_first), np.flatnonzero(~is_first)
    usual = median_by(take(what, later), take(length, later), len(first))[what[first]]
    if (usual == NULL).any():
        usual[usual == NULL] = median(take(length, later) if len(later) else length)
    launches, length = launches[first], length[first]
    # In a trace that begins after warm-up, a kernel's first launch is not its first.
    cold = (length > _COLD_FACTOR * usual) & (np.isin(calls.process[launches], starting) | (length > _SURELY_COLD_NS))
    return launches[cold], (length - usual)[cold]
