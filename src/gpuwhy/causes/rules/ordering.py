"""CUDA's ordering rules on the GPU's side: streams, the legacy default stream, events and graph launches."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    distinct,
    first_at_or_after,
    group_ids,
    is_sorted,
    last_at_or_before,
    null_where,
    order_by,
    previous_in_group,
    rows_where,
    run_ends,
    run_starts,
    running_max,
    scattered,
    take,
)
from gpuwhy.columns.table import Table, number
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.streams import StreamKind


@dataclass(frozen=True, eq=False)
class Operations(Table):
    """What the streams ran, by stream and then in order: activities, graph launches, event records and event waits."""

    stream: Array = number("int32", "Its stream")
    issue: Array = number("int32", "Its place among the calls")
    call: Array = number("int32", "The call that queued it")
    first: Array = number("int32", "Node at which it starts")
    last: Array = number("int32", "Node at which it is complete")

    def last_before(self, stream: Array, call: Array) -> Array:
        """The node that completes what each stream had been given before a call."""
        return take(self.last, last_at_or_before(self.stream, self.issue, stream, call - 1))

    def of_calls(self, calls: int) -> Array:
        """Per call: its operation."""
        return scattered(all_rows(len(self)), self.call, calls)


def list_operations(program: Program, nodes: Nodes) -> Operations:
    single = rows_where((program.stream != NULL) & ~program.in_graph)
    single = take(single, order_by(take(program.stream, single), take(program.activities.start, single)))
    activities = Operations.of(
        stream=take(program.stream, single),
        issue=_issue_order(program, single),
        call=take(program.launcher, single),
        first=nodes.activity_start(single),
        last=nodes.activity_end(single),
    )
    launches = distinct(program.launcher[program.in_graph])
    opens, closes = nodes.add_markers(len(launches)), nodes.add_markers(len(launches))
    graphs = Operations.of(
        stream=program.call_stream[launches], issue=launches, call=launches, first=opens, last=closes
    )
    is_event = program.has_role(Role.EVENT_RECORD, Role.STREAM_WAIT) & ~program.captured
    calls = np.flatnonzero(is_event & (program.call_stream != NULL))
    markers = nodes.add_markers(len(calls))
    events = Operations.of(stream=program.call_stream[calls], issue=calls, call=calls, first=markers, last=markers)
    operations = Operations.join([activities, graphs, events])
    return operations.rows(order_by(operations.stream, operations.issue))


def _issue_order(program: Program, rows: Array) -> Array:
    """Where threads race to one stream, or a launch is missing, the order in which the GPU ran things decides."""
    stream, launcher = take(program.stream, rows), take(program.launcher, rows)
    unlaunched = np.flatnonzero(launcher == NULL)
    if not len(unlaunched) and is_sorted(stream, launcher):
        return launcher
    issue = running_max(stream, launcher)
    issue[unlaunched] = np.searchsorted(program.calls.start, program.activities.start[rows[unlaunched]], "right") - 1
    return -running_max(-stream[::-1], -issue[::-1])[::-1]


def stream_edges(operations: Operations) -> Edges:
    return link(operations.last[:-1], null_where(run_starts(operations.stream), operations.first)[1:], Edge.STREAM)


def default_stream_edges(program: Program, operations: Operations) -> list[Edges]:
    kind = take(program.stream_kind, operations.stream)
    blocking, legacy = operations.rows(kind == StreamKind.BLOCKING), operations.rows(kind == StreamKind.LEGACY)
    if not len(blocking) or not len(legacy):
        return []
    context, theirs = (take(program.stream_context, side.stream) for side in (legacy, blocking))
    held_by = last_at_or_before(context, legacy.issue, theirs, blocking.issue - 1)
    first_held = run_starts(blocking.stream, held_by)
    return [
        _into_barriers(program, blocking, context, legacy.issue, legacy.first, Edge.DEFAULT_STREAM),
        link(take(legacy.last, held_by)[first_held], blocking.first[first_held], Edge.DEFAULT_STREAM),
    ]


def _into_barriers(
    program: Program, members: Operations, context: Array, issue: Array, node: Array, kind: Edge
) -> Edges:
    """Each stream's last operation before a barrier leads to it. Barriers follow one another, so once is enough."""
    barrier = first_at_or_after(context, issue, take(program.stream_context, members.stream), members.issue + 1)
    last = np.flatnonzero(run_ends(members.stream, barrier))
    return link(members.last[last], take(node, barrier[last]), kind)


def drains(
    program: Program, nodes: Nodes, members: Operations, calls: Array, context: Array, kind: Edge
) -> tuple[Array, list[Edges]]:
    """For each call, a marker that happens when the members issued before it in a context are complete."""
    markers = nodes.add_markers(len(calls))
    chain = link(take(markers, previous_in_group(context)), markers, kind)
    return markers, [chain, _into_barriers(program, members, context, calls, markers, kind)]


def awaited_events(program: Program, operations: Operations, waits: Array) -> Array:
    """The marker of the latest record of each call's event at the time of that call."""
    calls = program.calls
    records = operations.rows(take(program.role, operations.call) == Role.EVENT_RECORD)
    both = np.concatenate([records.call, waits])
    event = group_ids(calls.process[both], calls.event[both])
    record = last_at_or_before(event[: len(records)], records.call, event[len(records) :], waits)
    return np.where(calls.event[waits] == NULL, NULL, take(records.last, record))


def event_edges(program: Program, nodes: Nodes, operations: Operations) -> list[Edges]:
    role = take(program.role, operations.call)
    records, waits = operations.rows(role == Role.EVENT_RECORD), operations.rows(role == Role.STREAM_WAIT)
    return [
        link(nodes.call_start(records.call), records.first, Edge.LAUNCH),
        link(awaited_events(program, operations, waits.call), waits.first, Edge.EVENT),
    ]
