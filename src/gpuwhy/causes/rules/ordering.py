"""CUDA's ordering rules on the GPU's side: streams, the legacy default stream, events and graph launches."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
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
from gpuwhy.columns.types import NULL, Ids, Rows
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.streams import StreamKind


@dataclass(frozen=True, eq=False)
class Operations(Table):
    """An operation is one thing that a stream ran: an activity, a graph launch, an event record or an event wait.

    The rows are sorted by stream, and then in the order in which the stream ran them.
    """

    stream: Ids = number("int32", "Its stream")
    issue: Rows = number("int32", "Its place among the calls")
    call: Rows = number("int32", "The call that queued it")
    first: Rows = number("int32", "Node at which it starts")
    last: Rows = number("int32", "Node at which it is complete")

    def last_before(self, stream: Ids, call: Rows) -> Rows:
        """Return the node that completes what each stream had been given before the matching call, or NULL."""
        return take(self.last, last_at_or_before(self.stream, self.issue, stream, call - 1))

    def of_calls(self, calls: int) -> Rows:
        """Return for each of this many calls the operation that it queued, or NULL."""
        return scattered(all_rows(len(self)), self.call, calls)


def list_operations(program: Program, nodes: Nodes) -> Operations:
    """List what the streams ran, and add markers to `nodes` for the operations that no record times."""
    operations = Operations.join(
        [_activity_operations(program, nodes), _graph_operations(program, nodes), _event_operations(program, nodes)]
    )
    return operations.rows(order_by(operations.stream, operations.issue))


def _activity_operations(program: Program, nodes: Nodes) -> Operations:
    rows = rows_where((program.stream != NULL) & ~program.in_graph)
    rows = take(rows, order_by(take(program.stream, rows), take(program.activities.start, rows)))
    return Operations.of(
        stream=take(program.stream, rows),
        issue=_issue_order(program, rows),
        call=take(program.launcher, rows),
        first=nodes.activity_start(rows),
        last=nodes.activity_end(rows),
    )


def _graph_operations(program: Program, nodes: Nodes) -> Operations:
    calls = distinct(program.launcher[program.in_graph])
    opens = nodes.add_markers(len(calls))
    closes = nodes.add_markers(len(calls))
    return Operations.of(stream=program.call_stream[calls], issue=calls, call=calls, first=opens, last=closes)


def _event_operations(program: Program, nodes: Nodes) -> Operations:
    is_event = program.has_role(Role.EVENT_RECORD, Role.STREAM_WAIT) & ~program.captured
    calls = np.flatnonzero(is_event & (program.call_stream != NULL))
    markers = nodes.add_markers(len(calls))
    return Operations.of(stream=program.call_stream[calls], issue=calls, call=calls, first=markers, last=markers)


def _issue_order(program: Program, activities: Rows) -> Rows:
    """Return the place among the calls of each of these activities, which are sorted by stream and start.

    That is its launch, unless threads raced to one stream or the launch is missing. Then the GPU's order decides.
    """
    stream = take(program.stream, activities)
    launcher = take(program.launcher, activities)
    unlaunched = np.flatnonzero(launcher == NULL)
    if not len(unlaunched) and is_sorted(stream, launcher):
        return launcher
    issue = running_max(stream, launcher)
    unlaunched_start = program.activities.start[activities[unlaunched]]
    issue[unlaunched] = np.searchsorted(program.calls.start, unlaunched_start, "right") - 1
    # Nothing was issued later than what ran after it, so each takes the minimum over the rest of its stream.
    return -running_max(-stream[::-1], -issue[::-1])[::-1]


def stream_edges(operations: Operations) -> Edges:
    """Link each operation to the one before it in its stream."""
    followers = null_where(run_starts(operations.stream), operations.first)
    return link(operations.last[:-1], followers[1:], Edge.STREAM)


def default_stream_edges(program: Program, operations: Operations) -> list[Edges]:
    """Make the legacy stream wait for the earlier work of its context's blocking streams, and those for its work."""
    kind = take(program.stream_kind, operations.stream)
    blocking, legacy = operations.rows(kind == StreamKind.BLOCKING), operations.rows(kind == StreamKind.LEGACY)
    if not len(blocking) or not len(legacy):
        return []
    legacy_context = take(program.stream_context, legacy.stream)
    blocking_context = take(program.stream_context, blocking.stream)
    held_by = last_at_or_before(legacy_context, legacy.issue, blocking_context, blocking.issue - 1)
    is_first_held = run_starts(blocking.stream, held_by)  # The stream's own order holds the others.
    return [
        _into_barriers(program, blocking, legacy_context, legacy.issue, legacy.first, Edge.DEFAULT_STREAM),
        link(take(legacy.last, held_by)[is_first_held], blocking.first[is_first_held], Edge.DEFAULT_STREAM),
    ]


def _into_barriers(program: Program, awaited: Operations, context: Ids, issue: Rows, node: Rows, kind: Edge) -> Edges:
    """Link to each barrier, given by its context, issue and node, each stream's last awaited operation before it.

    The barriers of a context follow one another, so an operation needs an edge only to the first one after it.
    """
    barrier = first_at_or_after(context, issue, take(program.stream_context, awaited.stream), awaited.issue + 1)
    last = np.flatnonzero(run_ends(awaited.stream, barrier))
    return link(awaited.last[last], take(node, barrier[last]), kind)


def drains(
    program: Program, nodes: Nodes, awaited: Operations, calls: Rows, context: Ids, kind: Edge
) -> tuple[Rows, list[Edges]]:
    """Add for each call a marker that happens when the awaited operations before it in its context are complete.

    The result is the markers, and the edges that lead to them.
    """
    markers = nodes.add_markers(len(calls))
    chain = link(take(markers, previous_in_group(context)), markers, kind)
    return markers, [chain, _into_barriers(program, awaited, context, calls, markers, kind)]


def awaited_events(program: Program, operations: Operations, waits: Rows) -> Rows:
    """Return for each of these calls the marker of the latest record of its event at the time of the call, or NULL."""
    calls = program.calls
    records = operations.rows(take(program.role, operations.call) == Role.EVENT_RECORD)
    both = np.concatenate([records.call, waits])
    recorded_event, awaited_event = np.split(group_ids(calls.process[both], calls.event[both]), [len(records)])
    record = last_at_or_before(recorded_event, records.call, awaited_event, waits)
    return np.where(calls.event[waits] == NULL, NULL, take(records.last, record))


def event_edges(program: Program, nodes: Nodes, operations: Operations) -> list[Edges]:
    """Link each event record to its call, and each stream's wait for an event to the record that it waits for."""
    role = take(program.role, operations.call)
    records, waits = operations.rows(role == Role.EVENT_RECORD), operations.rows(role == Role.STREAM_WAIT)
    return [
        link(nodes.call_start(records.call), records.first, Edge.LAUNCH),
        link(awaited_events(program, operations, waits.call), waits.first, Edge.EVENT),
    ]
