"""The dependency graph of a trace, and what can be read straight off it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpuwhy.causes import stalls
from gpuwhy.causes.batches import first_activities
from gpuwhy.causes.edges import SPECIFICITY, Edge, Edges, Nodes
from gpuwhy.causes.pools import pool_time
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.hardware import Claims
from gpuwhy.causes.rules.ordering import Operations
from gpuwhy.causes.startup import startup_time
from gpuwhy.columns.arrays import all_rows, mask_of, scattered, take, translated
from gpuwhy.columns.compact import constant, sparse
from gpuwhy.columns.types import NULL, ROW, Ids, Mask, Rows, Times
from gpuwhy.trace.tables.stalls import StallKind


@dataclass(frozen=True, eq=False)
class Timeline:
    """A timeline says when each node happened and what held it until then, as recorded or in a replay."""

    time: Times
    previous: Rows  # This is the source of the node's binding edge, or NULL.
    via: Ids  # This is the kind of that edge, or NULL.


class OwnEdges(NamedTuple):
    """These are the source and the kind of each node's own edge. Both are NULL for a node that has none."""

    source: Rows
    kind: Ids


class TimedCauses(NamedTuple):
    """This says what held each of some nodes, with the markers on the way skipped."""

    node: Rows  # This is the first node on the way back that is no marker, or NULL.
    via: Ids  # This is the most specific kind of edge on the way.
    inferred: Mask  # Some edge on the way is inferred.


def own_sources(nodes: Nodes, call_starts: Edges, poll_ended_by: Rows) -> OwnEdges:
    """Return each node's own edge: for a call's start the one in `call_starts`, and for an end one from its start."""
    source = np.full(nodes.count, NULL, ROW)
    source[nodes.call_starts] = call_starts.source
    source[nodes.call_ends] = nodes.call_start(all_rows(nodes.calls))
    source[nodes.activity_ends] = nodes.activity_start(all_rows(nodes.activities))
    # A polling loop is one wait, from its first query to its last. The first is written last, so that it stays.
    queries = np.flatnonzero(poll_ended_by != NULL)[::-1]
    source[nodes.call_end(poll_ended_by[queries])] = nodes.call_start(queries)

    kind = np.full(nodes.count, NULL, np.int8)
    kind[nodes.call_starts] = call_starts.kind
    kind[nodes.call_ends] = Edge.CALL
    kind[nodes.activity_ends] = Edge.RUN
    return OwnEdges(source, kind)


@dataclass(frozen=True, eq=False)
class Graph:
    """The graph says what each start and end in a trace had to wait for, and what held it last.

    A call's start and end and an activity's end each have one edge of their own, which is kept by node to save memory.
    `edges` holds all the others.
    """

    program: Program
    nodes: Nodes
    edges: Edges
    operations: Operations
    claims: Claims
    timeline: Timeline
    inferred: Mask  # For each node, this tells whether its binding edge is inferred.
    poll_ended_by: Rows  # For each call, this is the last query of its polling loop, or NULL.

    @property
    def time(self) -> Times:
        return self.timeline.time

    def own_edges(self) -> OwnEdges:
        starts = self.nodes.call_starts
        call_starts = Edges.of(source=self.timeline.previous[starts], kind=self.timeline.via[starts])
        return own_sources(self.nodes, call_starts, self.poll_ended_by)

    def through_markers(self, node: Rows) -> TimedCauses:
        """Follow the binding edge back from each of these nodes, and on past any markers."""
        first_marker = self.nodes.first_marker
        # All markers are followed along with the nodes asked for, so that each round doubles the distance covered.
        followed = np.concatenate([np.arange(first_marker, self.nodes.count), node])
        origin = self.timeline.previous[followed]
        via = self.timeline.via[followed]
        inferred = self.inferred[followed]
        for _ in range(len(followed).bit_length()):
            pending = np.flatnonzero(origin >= first_marker)
            if not len(pending):
                break
            marker = origin[pending] - first_marker
            is_more_specific = translated(via[marker], SPECIFICITY) > translated(via[pending], SPECIFICITY)
            via[pending] = np.where(is_more_specific, via[marker], via[pending])
            inferred[pending] |= inferred[marker]
            origin[pending] = origin[marker]
        asked_for = slice(len(followed) - len(node), None)
        return TimedCauses(origin[asked_for], via[asked_for], inferred[asked_for])

    def calls_with(self, *kinds: Edge) -> Mask:
        """Select the calls to whose end an edge of one of these kinds leads, whether or not it is binding."""
        targets = self.edges.target[self.edges.of_kind(*kinds)]
        return mask_of(self.nodes.call_of(targets), self.nodes.calls)

    @property
    def _returned_via(self) -> Ids:
        """For each call, this is the kind of edge that held its end."""
        return self.timeline.via[self.nodes.call_ends]

    @cached_property
    def blocks_on_copy(self) -> Mask:
        """This selects the calls that cannot return before their own copy is done or staged."""
        return self.calls_with(Edge.TRANSFER)

    @cached_property
    def _first_copy(self) -> Rows:
        """For each call that returned behind its own copy, this is the first copy that it made. Others have NULL."""
        calls = np.flatnonzero(self._returned_via == Edge.TRANSFER)
        if not len(calls):
            return constant(NULL, self.nodes.calls)
        return scattered(first_activities(self.program, calls), calls, self.nodes.calls)

    @cached_property
    def dependent_calls(self) -> Rows:
        """These calls are part of another: of the call around them, or of the last query of their polling loop."""
        return np.flatnonzero((self.poll_ended_by != NULL) | ~self.program.is_outermost)

    @cached_property
    def released_by(self) -> Rows:
        """For each call, this is the node that ended its wait for other work, or NULL."""
        previous = self.timeline.previous
        via = self.timeline.via
        node = np.full(self.nodes.calls, NULL, ROW)
        blocked = np.flatnonzero(self._returned_via != Edge.CALL)
        node[blocked] = previous[self.nodes.call_ends][blocked]
        # A call's own transfer is no waiting, but whatever held up the start of that transfer is.
        copying = np.flatnonzero(self._returned_via == Edge.TRANSFER)
        copy_start = self.nodes.activity_start(self._first_copy[copying])
        node[copying] = np.where(via[copy_start] == Edge.LAUNCH, NULL, previous[copy_start])
        return node

    @cached_property
    def waiting(self) -> Times:
        """For each call, this is how long it waited for other work. The queries of a polling loop share its wait."""
        program = self.program
        rows = np.flatnonzero((self.released_by != NULL) | (self.poll_ended_by != NULL))
        start, end = program.calls.start[rows], program.calls.end[rows]
        last_query = self.poll_ended_by[rows]
        released_at = take(self.time, self.released_by[np.where(last_query == NULL, rows, last_query)], 0)
        copy_start = take(program.activities.start, self._first_copy[rows])
        latest = np.where(self._returned_via[rows] == Edge.TRANSFER, np.minimum(copy_start, end), end)
        return sparse(rows, np.maximum(np.minimum(released_at, latest) - start, 0), self.nodes.calls)

    @cached_property
    def transferring(self) -> Times:
        """For each call, this is how long it was blocked on its own copy."""
        rows = np.flatnonzero(self._returned_via == Edge.TRANSFER)
        calls = self.program.calls.rows(rows)
        start = self.program.activities.start[self._first_copy[rows]]
        end = self.time[self.timeline.previous[self.nodes.call_ends][rows]]
        overlap = np.minimum(end, calls.end) - np.maximum(start, calls.start)
        return sparse(rows, np.maximum(overlap, 0), self.nodes.calls)

    @cached_property
    def overhead(self) -> Times:
        """For each call, this is the time that is neither waiting nor transfer."""
        overhead = self.program.calls.duration
        rows = np.flatnonzero((self._returned_via != Edge.CALL) | (self.poll_ended_by != NULL))
        overhead[rows] -= self.waiting[rows] + self.transferring[rows]
        return overhead

    @cached_property
    def host_gap(self) -> Times:
        """For each call, this is the time in host code since its thread's last call or the hand-off to that thread."""
        gap: Times = self.program.calls.start - take(self.time, self.timeline.previous[self.nodes.call_starts])
        np.maximum(gap, 0, out=gap)
        return gap

    @cached_property
    def startup(self) -> Times:
        """For each call, this is the part of its overhead that is start-up."""
        return startup_time(self.program, self.overhead - self.tracing_within)

    @cached_property
    def pool_time(self) -> Times:
        """For each call, this is the part of its overhead in which a pool gave memory back, or mapped it again."""
        return pool_time(self.program, self.overhead, self.tracing_within, self.waiting)

    @cached_property
    def tracing_before(self) -> Times:
        """For each call, this is how much of the host code before it the tracer's recorded stalls took."""
        start = self.program.calls.start
        return stalls.stalled_time(self.program, (StallKind.TRACING,), start - self.host_gap, start)

    @cached_property
    def tracing_within(self) -> Times:
        """For each call, this is how much of its overhead the tracer's recorded stalls took."""
        calls = self.program.calls
        stalled = stalls.stalled_time(self.program, (StallKind.TRACING,), calls.start + self.waiting, calls.end)
        rows = np.flatnonzero(stalled != 0)
        return sparse(rows, np.minimum(stalled[rows], self.overhead[rows]), len(calls))
