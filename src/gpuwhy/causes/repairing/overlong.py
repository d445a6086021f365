"""The repair of activities that outlast a call which waited for them, as when a tracer misreads an end."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpuwhy.causes.events import RECORDS, latest_records
from gpuwhy.causes.program import Program
from gpuwhy.causes.repairing.stretched import usual_lengths
from gpuwhy.columns.arrays import (
    distinct,
    first_at_or_after,
    group_ids,
    is_among,
    max_by,
    take,
)
from gpuwhy.columns.types import NEVER, NULL, Ids, Mask, Rows, Times
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import QUERIES, SYNCS, Role
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Direction, Memory
from gpuwhy.trace.tables.streams import StreamKind


class _Waits(NamedTuple):
    """Each of these calls returns only once the work is done that its `target` had been given by the time `cutoff`."""

    call: Rows
    target: Ids
    cutoff: Times


def with_overlong_cut(program: Program) -> Trace | None:
    """Return the trace with such activities cut short, or None if it has none."""
    calls = program.calls
    activities = program.activities
    syncs = _syncs(program)
    downloads = _blocking_downloads(program)
    suspects = _running_at(program, np.sort(calls.end[np.concatenate([syncs, downloads])]))
    if not len(suspects):
        return None
    successor = _successors(program, suspects)
    # A stream runs one thing at a time, but a dependent launch may begin early. So only an earlier end is telling.
    encloses = take(activities.end, successor, NEVER) + LATENCY_LIMIT_NS < activities.end[suspects]
    candidates = [
        *_sure_waiters(program, suspects, syncs, downloads),
        _likely_waiters(program, suspects, syncs, encloses),
    ]
    returns = np.stack([take(calls.end, waiters, NEVER) for waiters in candidates])
    waiter = np.choose(returns.argmin(axis=0), candidates)
    deadline = returns.min(axis=0)
    # An activity that also starts too late shows a wrong clock or a wrong sync, and no cut would mend that.
    is_overlong = (activities.start[suspects] <= deadline) & (deadline + LATENCY_LIMIT_NS < activities.end[suspects])
    if not is_overlong.any():
        return None
    return _cut(program, suspects[is_overlong], waiter[is_overlong], successor[is_overlong])


def _syncs(program: Program) -> Rows:
    """Return the calls that show that some work was done: the syncs that did not fail, and the successful queries."""
    rows = np.flatnonzero(program.has_role(*SYNCS, *QUERIES))
    may_not_be_ready = is_among(program.role[rows], QUERIES) & (program.calls.result[rows] != 0)
    syncs: Rows = rows[program.ran[rows] & ~may_not_be_ready]
    return syncs


def _blocking_downloads(program: Program) -> Rows:
    """Return the calls that wait for their own copy, whatever its size."""
    rows = np.flatnonzero(program.has_role(Role.COPY, Role.ASYNC_COPY))
    copy = take(program.own_activity, rows)
    is_download = take(program.activities.direction, copy) == Direction.DOWNLOAD
    blocks = (program.role[rows] == Role.COPY) | (take(program.activities.target_memory, copy) == Memory.PAGEABLE)
    downloads: Rows = rows[is_download & blocks]
    return downloads


def _running_at(program: Program, moments: Times) -> Rows:
    """Return the launched activities that run on well past one of these moments, which are in order."""
    activities = program.activities
    long = np.flatnonzero(activities.duration > LATENCY_LIMIT_NS)
    moment = np.concatenate([moments, [NEVER]])[np.searchsorted(moments, activities.start[long])]
    rows = long[moment + LATENCY_LIMIT_NS < activities.end[long]]
    running: Rows = rows[(program.launcher[rows] != NULL) & (activities.unfinished[rows] != 1)]
    return running


def _successors(program: Program, rows: Rows) -> Rows:
    """Return for each of these activities the next to start in its stream, or NULL."""
    start = program.activities.start
    return first_at_or_after(program.stream, start, program.stream[rows], start[rows] + 1)


def _sure_waiters(program: Program, rows: Rows, syncs: Rows, downloads: Rows) -> list[Rows]:
    """Return for each of CUDA's rules the first call that had to wait for each of these activities, or NULL."""
    calls = program.calls
    activities = program.activities
    launcher = program.launcher[rows]
    launched = calls.end[launcher]
    stream = program.stream[rows]
    on_streams = _stream_waits(program, syncs, downloads)

    # Waiting for the legacy stream is waiting for every blocking stream of its context.
    is_legacy = take(program.stream_kind, on_streams.target) == StreamKind.LEGACY
    legacy_context = np.where(is_legacy, take(program.stream_context, on_streams.target), NULL)
    is_blocking = take(program.stream_kind, stream) == StreamKind.BLOCKING
    blocking_context = np.where(is_blocking, take(program.stream_context, stream), NULL)

    named = syncs[(program.role[syncs] == Role.DEVICE_SYNC) & (calls.context[syncs] != NULL)]
    keys = [(calls.process, activities.process), (calls.device, activities.device), (calls.context, activities.context)]
    contexts = group_ids(*(np.concatenate([theirs[named], ours[rows]]) for theirs, ours in keys))
    synced_context, context = np.split(contexts, [len(named)])
    return [
        np.where(np.isin(launcher, downloads), launcher, NULL),
        _first_wait(on_streams, stream, launched),
        _first_wait(on_streams._replace(target=legacy_context), blocking_context, launched),
        _first_wait(_Waits(named, synced_context, calls.start[named]), context, launched),
    ]


def _stream_waits(program: Program, syncs: Rows, downloads: Rows) -> _Waits:
    """Return the waits for a stream. One for an event is for the stream in which that was last recorded, up to then."""
    calls = program.calls
    direct = np.concatenate([syncs[is_among(program.role[syncs], (Role.STREAM_SYNC, Role.STREAM_QUERY))], downloads])
    on_events = syncs[is_among(program.role[syncs], (Role.EVENT_SYNC, Role.EVENT_QUERY)) & (calls.event[syncs] != NULL)]
    records = np.flatnonzero(program.has_role(*RECORDS))
    record = take(records, latest_records(calls, records, on_events))
    queued_by = np.concatenate([direct, record])
    stream = np.where(take(program.captured, queued_by, True), NULL, take(program.call_stream, queued_by))
    return _Waits(np.concatenate([direct, on_events]), stream, take(calls.start, queued_by))


def _first_wait(waits: _Waits, target: Ids, launched: Times) -> Rows:
    """Return the first of the waits that covers what each target was given at these times, or NULL."""
    first = take(waits.call, first_at_or_after(waits.target, waits.cutoff, target, launched))
    return np.where(target == NULL, NULL, first)


def _likely_waiters(program: Program, rows: Rows, syncs: Rows, encloses: Mask) -> Rows:
    """Return for each of these activities the next sync that names nothing, if that must have waited, or else NULL.

    It must have if the activity also `encloses` the next in its stream, or if there was nothing else to wait for. Where
    that is contradicted as a rule, it is the guess that is wrong, as when a program waits for a GPU that it never used.
    """
    calls = program.calls
    activities = program.activities
    unnamed = syncs[(calls.context[syncs] == NULL) & (calls.stream[syncs] == NULL) & (calls.event[syncs] == NULL)]
    process = activities.process[rows]
    launched = calls.end[program.launcher[rows]]

    def next_of(chosen: Rows) -> Rows:
        return _first_wait(_Waits(chosen, calls.process[chosen], calls.start[chosen]), process, launched)

    def is_outlasted(waiter: Rows) -> Mask:
        return take(calls.end, waiter, NEVER) + LATENCY_LIMIT_NS < activities.end[rows]

    waiter = np.where(encloses & _is_exception(program, rows, encloses), next_of(unnamed), NULL)
    in_streams = np.flatnonzero(program.stream != NULL)
    process_of_stream = max_by(program.stream[in_streams], activities.process[in_streams], len(program.stream_id))
    used = np.flatnonzero(process_of_stream != NULL)
    for role, lanes in ((Role.DEVICE_SYNC, program.stream_context[used]), (Role.STREAM_SYNC, used)):
        alike = unnamed[program.role[unnamed] == role]
        guess = np.where(_has_one(process_of_stream[used], lanes, process), next_of(alike), NULL)
        contradicted = len(distinct(guess[is_outlasted(guess)]))
        # Programs hardly ever wait for an unused GPU, and often for an empty stream.
        if 2 * contradicted < len(alike) or (role == Role.DEVICE_SYNC and contradicted == 1):
            waiter = np.where(waiter == NULL, guess, waiter)
    return waiter


def _is_exception(program: Program, rows: Rows, is_odd: Mask) -> Mask:
    """Tell for each of these activities whether most that have its name are not odd.

    ROCm's tracer can give several streams one id, and then the same kernels overlap in every step.
    """
    name = program.activities.name
    odd = np.bincount(name[rows[is_odd]], minlength=len(program.strings))
    is_rare: Mask = (2 * odd < np.bincount(name, minlength=len(program.strings)))[name[rows]]
    return is_rare


def _has_one(process: Ids, lane: Ids, wanted: Ids) -> Mask:
    """Tell for each wanted process whether all its rows have the same lane."""
    pairs = np.unique(np.stack([process, lane]), axis=1)
    processes, lanes = np.unique(pairs[0], return_counts=True)
    return np.isin(wanted, processes[lanes == 1])


def _cut(program: Program, rows: Rows, waiter: Rows, successor: Rows) -> Trace:
    """End each activity when its successor starts or its waiter returns, whichever is first."""
    calls = program.calls
    activities = program.activities
    start = activities.start[rows]
    next_start = take(activities.start, successor, NEVER)
    latest = np.minimum(next_start, calls.end[waiter])
    # Where that was not held up, the activity may have ended long before, so the usual length is the better guess.
    issued = take(calls.start, np.where(latest == next_start, take(program.launcher, successor), waiter), NEVER)
    held_it_up = issued + LATENCY_LIMIT_NS < latest
    usual = usual_lengths(activities.name, activities.duration, rows, len(program.strings))
    end = activities.end.copy()
    end[rows] = start + np.where(held_it_up, latest - start, np.minimum(latest - start, usual))
    return program.trace.with_damage("overlong-activity", len(rows)).with_tables(replace(activities, end=end))
