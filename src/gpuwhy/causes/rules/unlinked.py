"""Waits between streams in files that do not say why: which event was waited for, or which streams block."""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, group_ids, last_at_or_before, min_by, order_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import LATE_NS, LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import Role

_CANDIDATES = 4  # unrelated work can end between a cause and its effect


def _released_by(program: Program, late: Array, ready: Array, place: Array | None = None) -> Array:
    """The earlier work of another stream that ended just before each late activity started, or NULL."""
    activities = program.activities
    if not len(late):
        return late
    group = activities.process if place is None else group_ids(activities.process, place)
    order = order_by(group, activities.end)
    start, found = activities.start[late], np.full(len(late), NULL)
    latest = last_at_or_before(take(group, order), take(activities.end, order), group[late], start)
    for back in reversed(range(_CANDIDATES)):
        other = take(order, np.maximum(latest - back, NULL))
        ended = take(activities.end, other)
        fits = (ended > ready[late]) & (ended <= start) & (start - ended <= LATENCY_LIMIT_NS)
        fits &= (group[other] == group[late]) & (program.stream[other] != program.stream[late])
        found = np.where(fits & (program.launcher[other] < program.launcher[late]), other, found)
    return found


def _late(program: Program, ready: Array) -> Array:
    return np.flatnonzero((program.activities.start - ready > LATE_NS) & (program.launcher != NULL))


def inferred_event_edges(program: Program, nodes: Nodes, ready: Array) -> Edges:
    waits = np.flatnonzero(program.has_role(Role.STREAM_WAIT) & ~program.captured)
    waits = waits[(program.calls.event[waits] == NULL) | (program.call_stream[waits] == NULL)]
    if not len(waits):
        return Edges.of()
    late = _late(program, ready)
    launch, process = program.launcher[late], program.calls.process
    # Such a wait must have been made since the stream was last given an activity.
    last_wait = take(waits, last_at_or_before(process[waits], waits, process[launch], launch))
    previous = last_at_or_before(program.stream, program.launcher, program.stream[late], launch - 1)
    late = late[last_wait > take(program.launcher, previous)]
    return link(nodes.activity_end(_released_by(program, late, ready)), nodes.activity_start(late), Edge.EVENT, True)


def cooperative_launch_edges(program: Program, nodes: Nodes, ready: Array) -> Edges:
    """A cooperative launch waits for the device to drain, however few blocks run there."""
    cooperative = [name for name in program.functions if "LaunchCooperative" in program.strings[name]]
    late = _late(program, ready)
    late = late[np.isin(program.calls.name[program.launcher[late]], cooperative)]
    other = _released_by(program, late, ready, program.activities.device)
    return link(nodes.activity_end(other), nodes.activity_start(late), Edge.HARDWARE, True)


def inferred_default_stream_edges(program: Program, nodes: Nodes, ready: Array) -> Edges:
    """The legacy stream is created with its context, so it has the lowest id of those that a program uses."""
    late = _late(program, ready)
    other = _released_by(program, late, ready)
    late, other = late[other != NULL], other[other != NULL]
    context = program.stream_context
    lowest = program.stream_id == min_by(context, program.stream_id, len(context))[context]
    ours, theirs = program.stream[late], program.stream[other]
    unknown = (program.stream_kind[ours] == NULL) | (program.stream_kind[theirs] == NULL)
    fits = unknown & (context[ours] == context[theirs]) & (lowest[ours] | lowest[theirs])
    return link(nodes.activity_end(other[fits]), nodes.activity_start(late[fits]), Edge.DEFAULT_STREAM, True)
