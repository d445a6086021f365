"""Host functions that a file has no record of, inferred from the gaps they leave in their stream."""

from dataclasses import replace

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
    Array,
    distinct,
    first_at_or_after,
    group_ids,
    last_at_or_before,
    median,
    order_by,
    take,
)
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.latencies import LATE_NS, LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.trace.activity_names import describe_activity
from gpuwhy.trace.tables.activities import Activities, ActivityKind

_NEVER = np.iinfo(np.int64).max // 2


def with_host_functions(program: Program) -> Program:
    calls, activities = program.calls, program.activities
    unrecorded = program.has_role(Role.HOST_FUNCTION) & ~program.gives_work & ~program.captured
    launches = np.flatnonzero(unrecorded & (calls.result <= 0))
    stream = program.call_stream[launches]
    stream = np.where(stream == NULL, program.caller_stream(launches), stream)
    is_used = np.isin(stream, distinct(program.stream))
    if not is_used.any():
        return program
    launches, stream = launches[is_used], stream[is_used]
    issue = (program.stream, program.launcher)
    before, after = last_at_or_before(*issue, stream, launches), first_at_or_after(*issue, stream, launches)
    start, end = _times(program, launches, stream, before, after)
    example = np.where(before != NULL, before, after)
    inferred = Activities.of(
        start=start,
        end=end,
        kind=ActivityKind.HOST_FUNCTION,
        name=len(program.strings),
        correlation=calls.correlation[launches],
        **{name: getattr(activities, name)[example] for name in ("process", "device", "context", "stream")},
    )
    call_stream = program.call_stream.copy()
    call_stream[launches] = stream
    return replace(
        program,
        strings=(*program.strings, describe_activity(ActivityKind.HOST_FUNCTION, NULL, NULL, NULL)),
        activities=Activities.join([activities, inferred]),
        launcher=np.concatenate([program.launcher, launches], dtype=ROW),
        stream=np.concatenate([program.stream, stream]),
        call_stream=call_stream,
    )


def _times(program: Program, launches: Array, stream: Array, before: Array, after: Array) -> tuple[Array, Array]:
    calls, activities = program.calls, program.activities
    # Host functions in a row share one gap, in equal parts.
    gap = group_ids(stream, before)
    sharers = np.bincount(gap)
    turn = np.empty(len(gap), np.int64)
    turn[order_by(gap)] = np.arange(len(gap)) - np.repeat(np.cumsum(sharers) - sharers, sharers)
    opens = np.maximum(take(activities.end, before, 0), calls.end[launches])

    # The gap shows their length only if something was waiting at its end: the stream's next work, or a sync.
    next_start = take(activities.start, after, _NEVER)
    next_launched = take(calls.end, take(program.launcher, after), _NEVER)
    syncs = np.flatnonzero(program.has_role(*SYNCS))
    sync = program.next_among(syncs, launches)
    sync_end = take(calls.end, sync, _NEVER)
    sync_waited = (sync_end > np.maximum(opens, take(calls.start, sync, _NEVER)) + LATE_NS) & (sync_end < next_start)
    closes = np.maximum(np.where(sync_waited, sync_end, next_start) - STREAM_GAP_NS, opens)
    seen = sync_waited | (next_start > next_launched + LAUNCH_LATENCY_NS + LATE_NS)

    length = (closes - opens) // sharers[gap]
    length = np.where(seen, length, np.minimum(length, median(length[seen])))
    start = np.minimum(opens + turn * length, next_start)
    return start, start + length
