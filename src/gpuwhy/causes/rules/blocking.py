"""Calls that wait for the GPU: syncs, polling loops, frees and blocking copies."""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.ordering import Operations, awaited_events, drains
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    distinct,
    find,
    last_at_or_before,
    max_by,
    rows_where,
    run_ends,
    run_starts,
    take,
)
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.latencies import CLOCK_SKEW_NS, LATENCY_LIMIT_NS, SMALL_COPY_BYTES, STAGED_COPY_BYTES
from gpuwhy.platforms.roles import NOT_READY, QUERIES, SYNCS, Role
from gpuwhy.trace.tables.activities import Direction, Memory
from gpuwhy.trace.tables.streams import StreamKind


def polling_loops(program: Program) -> Array:
    """Per call: the query that ended its polling loop in success, or NULL. A single query is no loop."""
    calls = program.calls
    if not (program.has_role(*QUERIES) & (calls.result == NOT_READY)).any():
        return constant(NULL, len(calls))
    order = program.active_calls.astype(np.intp)
    is_query, result = program.has_role(*QUERIES)[order], calls.result[order]
    pending = is_query & (result == NOT_READY)
    # Tracers may leave out what an unsuccessful query asked about.
    differs = np.zeros(len(order), bool)
    for operand in (calls.event[order], calls.stream[order]):
        differs |= (operand != np.roll(operand, 1)) & (operand != NULL) & (np.roll(operand, 1) != NULL)
    continues = np.roll(pending, 1) & is_query & ~differs & ~run_starts(program.thread[order], program.role[order])
    loop = np.cumsum(~continues) - 1
    last = np.flatnonzero(run_ends(loop))[loop]
    ended_by = np.full(len(calls), NULL, ROW)
    ended_by[order] = np.where(continues[last] & (result[last] == 0), order[last], NULL)
    return ended_by


def transfer_edges(program: Program, nodes: Nodes) -> Edges:
    """From a copy to the return of its call. A pageable upload returns once staged, a little before its end."""
    calls, activities = program.calls, program.activities
    rows = np.flatnonzero(program.has_role(Role.COPY, Role.ASYNC_COPY) & program.gives_work)
    copy = program.own_activity[rows]
    plain, direction, size = program.role[rows] == Role.COPY, activities.direction[copy], activities.bytes[copy]
    memory = program.host_memory[copy]
    upload, download = direction == Direction.UPLOAD, direction == Direction.DOWNLOAD
    finished = activities.end[copy] <= calls.end[rows] + np.where(memory == NULL, 0, CLOCK_SKEW_NS)
    began = activities.start[copy] < calls.end[rows]

    always = (direction == Direction.WITHIN_HOST) | plain & (download | upload & (size > SMALL_COPY_BYTES))
    staged = upload & (memory == Memory.PAGEABLE) & (size > np.where(plain, SMALL_COPY_BYTES, STAGED_COPY_BYTES))
    maybe = (download | upload & (size > STAGED_COPY_BYTES)) & ((memory == Memory.PAGEABLE) | (memory == NULL))
    blocks = np.where(staged, began, (always | maybe) & finished)
    inferred = ~always | staged
    return link(nodes.activity_end(copy[blocks]), nodes.call_end(rows[blocks]), Edge.TRANSFER, inferred[blocks])


def wait_edges(
    program: Program, nodes: Nodes, operations: Operations, ended_by: Array, transfers: Edges
) -> tuple[Edges, list[Edges]]:
    """What each call should have waited for, not yet checked against the timestamps, and the markers' own edges."""
    usable = ~program.captured & (program.calls.result <= 0)
    polled = ended_by == all_rows(len(ended_by))
    has_role = program.has_role

    on_event = np.flatnonzero(usable & (has_role(Role.EVENT_SYNC) | has_role(Role.EVENT_QUERY) & polled))
    event = awaited_events(program, operations, on_event)
    on_stream = has_role(Role.STREAM_SYNC) | has_role(Role.STREAM_QUERY) & polled
    on_stream[on_event[event == NULL]] = True
    # A plain upload that does not wait for its own transfer still drains its stream first.
    on_stream |= has_role(Role.COPY) & (program.per_call(program.activities.direction) == Direction.UPLOAD)
    on_stream[nodes.call_of(transfers.target)] = False
    on_device = has_role(Role.DEVICE_SYNC, Role.FREE, Role.TEARDOWN)

    stream_waits, stream_markers = _stream_waits(program, nodes, operations, np.flatnonzero(on_stream & usable))
    device_waits, device_markers = _device_waits(program, nodes, operations, np.flatnonzero(on_device & usable))
    waits = Edges.join([link(event, nodes.call_end(on_event), Edge.WAIT), *stream_waits, device_waits])
    return waits, stream_markers + device_markers


def _stream_waits(
    program: Program, nodes: Nodes, operations: Operations, calls: Array
) -> tuple[list[Edges], list[Edges]]:
    known = program.call_stream[calls] != NULL
    stream = np.where(known, program.call_stream[calls], program.caller_stream(calls))
    inferred = ~known | (program.role[calls] == Role.COPY)
    # Waiting for the legacy stream is waiting for every blocking stream.
    blocking = operations.rows(take(program.stream_kind, operations.stream) == StreamKind.BLOCKING)
    legacy = (take(program.stream_kind, stream) == StreamKind.LEGACY) & bool(len(blocking))
    context = program.stream_context[stream[legacy]]
    markers, marker_edges = drains(program, nodes, blocking, calls[legacy], context, Edge.DEFAULT_STREAM)
    return [
        link(operations.last_before(stream, calls), nodes.call_end(calls), Edge.WAIT, inferred),
        link(markers, nodes.call_end(calls[legacy]), Edge.WAIT, inferred[legacy]),
    ], marker_edges


def _device_waits(program: Program, nodes: Nodes, operations: Operations, calls: Array) -> tuple[Edges, list[Edges]]:
    records, activities = program.calls, program.activities
    streamed = rows_where(program.stream != NULL)
    used = take(program.stream_context, take(program.stream, streamed))
    changes = np.flatnonzero(run_starts(used))
    contexts, firsts = np.unique(used[changes], return_index=True)
    example = streamed[changes[firsts]]

    def context_matching(*columns: str) -> Array:
        theirs = tuple(getattr(activities, name)[example] for name in columns)
        return take(contexts, find(theirs, tuple(getattr(records, name)[calls] for name in columns)))

    stated = context_matching("process", "device", "context")
    guessed = take(program.stream_context, program.caller_stream(calls))
    guessed = np.where(guessed == NULL, context_matching("process"), guessed)
    is_stated = records.context[calls] != NULL
    only_one = len(example) == len(distinct(activities.process[example]))
    inferred = (program.role[calls] != Role.DEVICE_SYNC) | ~(is_stated | only_one)
    markers, marker_edges = drains(program, nodes, operations, calls, np.where(is_stated, stated, guessed), Edge.STREAM)
    return link(markers, nodes.call_end(calls), Edge.WAIT, inferred), marker_edges


def confirmed_waits(program: Program, nodes: Nodes, waits: Edges, time: Array, ended_by: Array) -> list[Edges]:
    """Drops the waits that the timestamps contradict. A sync left without one waited for what ended last."""
    calls, activities = program.calls, program.activities
    waits = waits.rows(time[waits.source] <= time[waits.target] + np.where(waits.inferred, 0, CLOCK_SKEW_NS))
    syncs = np.flatnonzero(program.has_role(*SYNCS) | (ended_by == all_rows(len(calls))))
    sync = find((syncs,), (nodes.call_of(waits.target),))
    released = max_by(sync, time[waits.source], len(syncs) + 1)[:-1]
    known_until = np.maximum(released, calls.start[syncs])
    last = last_at_or_before(activities.process, activities.end, calls.process[syncs], calls.end[syncs])
    ended = take(activities.end, last)
    unknown = (released == NULL) & (calls.stream[syncs] == NULL)  # a named stream may just be empty
    unaccounted = unknown | (calls.end[syncs] - known_until > LATENCY_LIMIT_NS)
    plausible = (released == NULL) | (calls.end[syncs] - ended <= LATENCY_LIMIT_NS)
    chosen = unaccounted & plausible & (ended > known_until)
    return [waits, link(nodes.activity_end(last[chosen]), nodes.call_end(syncs[chosen]), Edge.WAIT, inferred=True)]
