"""The dependency graph of a trace, and what can be read straight off it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.causes import stalls
from gpuwhy.causes.edges import SPECIFICITY, Edge, Edges, Nodes
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.hardware import Claims
from gpuwhy.causes.rules.ordering import Operations
from gpuwhy.columns.arrays import Array, all_rows, mask_of, take, translated
from gpuwhy.columns.compact import sparse
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.trace.tables.stalls import StallKind


@dataclass(frozen=True, eq=False)
class Timeline:
    """Per node: when it happened, and the node and kind of edge that held it until then. Recorded or replayed."""

    time: Array
    previous: Array
    via: Array


def own_sources(nodes: Nodes, call_starts: Edges, poll_ended_by: Array) -> tuple[Array, Array]:
    """Per node: the source and kind of its own edge. A polling loop is one wait, from its first query to its last."""
    source, kind = np.full(nodes.count, NULL, ROW), np.full(nodes.count, NULL, np.int8)
    source[nodes.call_starts], kind[nodes.call_starts] = call_starts.source, call_starts.kind
    source[nodes.call_ends], kind[nodes.call_ends] = all_rows(nodes.calls), Edge.CALL
    polls = np.flatnonzero(poll_ended_by != NULL)[::-1]
    source[nodes.call_end(poll_ended_by[polls])] = nodes.call_start(polls)
    source[nodes.activity_ends], kind[nodes.activity_ends] = nodes.activity_start(all_rows(nodes.activities)), Edge.RUN
    return source, kind


@dataclass(frozen=True, eq=False)
class Graph:
    """A call's start and end and an activity's end each have an edge of their own. `edges` holds all the others."""

    program: Program
    nodes: Nodes
    edges: Edges
    operations: Operations
    claims: Claims
    timeline: Timeline
    inferred: Array  # per node: the edge that held it is inferred
    poll_ended_by: Array  # per call: the last query of its polling loop

    @property
    def time(self) -> Array:
        return self.timeline.time

    def own_edges(self) -> tuple[Array, Array]:
        """As `own_sources`."""
        starts = self.nodes.call_starts
        call_starts = Edges.of(source=self.timeline.previous[starts], kind=self.timeline.via[starts])
        return own_sources(self.nodes, call_starts, self.poll_ended_by)

    def through_markers(self, node: Array) -> tuple[Array, Array, Array]:
        """What held each node, past any markers: that node, the most specific edge, and if any was inferred."""
        first = self.nodes.first_marker
        origin, via, inferred = self.timeline.previous, self.timeline.via, self.inferred
        rows = np.concatenate([np.arange(first, self.nodes.count), node])
        origin, via, inferred = origin[rows], via[rows], inferred[rows]
        for _ in range(len(rows).bit_length()):  # each round doubles the distance covered
            if not len(pending := np.flatnonzero(origin >= first)):
                break
            marker = origin[pending] - first
            is_more_specific = translated(via[marker], SPECIFICITY) > translated(via[pending], SPECIFICITY)
            via[pending] = np.where(is_more_specific, via[marker], via[pending])
            inferred[pending] |= inferred[marker]
            origin[pending] = origin[marker]
        tail = slice(len(rows) - len(node), None)
        return origin[tail], via[tail], inferred[tail]

    def calls_with(self, *kinds: Edge) -> Array:
        """Per call: an edge of one of these kinds leads to its end, binding or not."""
        return mask_of(self.nodes.call_of(self.edges.target[self.edges.of_kind(*kinds)]), self.nodes.calls)

    @cached_property
    def blocks_on_copy(self) -> Array:
        return self.calls_with(Edge.TRANSFER)

    @cached_property
    def dependent_calls(self) -> Array:
        """Those that are part of another: of the call around them, or of the last query of their polling loop."""
        return np.flatnonzero((self.poll_ended_by != NULL) | ~self.program.is_outermost)

    @cached_property
    def released_by(self) -> Array:
        """Per call: the node that ended its wait for other work, or NULL. Its own transfer is no waiting."""
        previous, via = self.timeline.previous, self.timeline.via
        node = np.full(self.nodes.calls, NULL, ROW)
        blocked = np.flatnonzero(via[self.nodes.call_ends] != Edge.CALL)
        node[blocked] = previous[self.nodes.call_ends][blocked]
        copies = np.flatnonzero(via[self.nodes.call_ends] == Edge.TRANSFER)
        began = self.nodes.activity_start(self.program.own_activity[copies])
        node[copies] = np.where(via[began] == Edge.LAUNCH, NULL, previous[began])
        return node

    @cached_property
    def waiting(self) -> Array:
        """Per call: how long it waited for other work. Every query of a polling loop shares that loop's wait."""
        program = self.program
        rows = np.flatnonzero((self.released_by != NULL) | (self.poll_ended_by != NULL))
        start, end, ended_by = program.calls.start[rows], program.calls.end[rows], self.poll_ended_by[rows]
        node = self.released_by[np.where(ended_by == NULL, rows, ended_by)]
        transfers = self.timeline.via[self.nodes.call_ends][rows] == Edge.TRANSFER
        at_most = np.where(transfers, np.minimum(take(program.activities.start, program.own_activity[rows]), end), end)
        return sparse(rows, np.maximum(np.minimum(take(self.time, node, 0), at_most) - start, 0), self.nodes.calls)

    @cached_property
    def transferring(self) -> Array:
        """Per call: how long it was blocked on its own copy."""
        rows = np.flatnonzero(self.timeline.via[self.nodes.call_ends] == Edge.TRANSFER)
        calls, copies = self.program.calls.rows(rows), self.program.activities.rows(self.program.own_activity[rows])
        return sparse(
            rows,
            np.maximum(np.minimum(copies.end, calls.end) - np.maximum(copies.start, calls.start), 0),
            self.nodes.calls,
        )

    @cached_property
    def overhead(self) -> Array:
        """Per call: the time that is neither waiting nor transfer."""
        overhead = self.program.calls.duration
        rows = np.flatnonzero((self.timeline.via[self.nodes.call_ends] != Edge.CALL) | (self.poll_ended_by != NULL))
        overhead[rows] -= self.waiting[rows] + self.transferring[rows]
        return overhead

    @cached_property
    def host_gap(self) -> Array:
        """Per call: the host code before it, since its thread's last call or the hand-off to that thread."""
        gap: Array = self.program.calls.start - take(self.time, self.timeline.previous[self.nodes.call_starts])
        np.maximum(gap, 0, out=gap)
        return gap

    @cached_property
    def startup(self) -> Array:
        """Per call: the part of its overhead that is start-up."""
        return stalls.startup_time(self.program, self.overhead - self.tracing_within)

    @cached_property
    def tracing_before(self) -> Array:
        """Per call: how much of the host code before it the tracer's recorded stalls took."""
        start = self.program.calls.start
        return stalls.stalled_time(self.program, (StallKind.TRACING,), start - self.host_gap, start)

    @cached_property
    def tracing_within(self) -> Array:
        """Per call: how much of its overhead they took."""
        calls = self.program.calls
        stalled = stalls.stalled_time(self.program, (StallKind.TRACING,), calls.start + self.waiting, calls.end)
        rows = np.flatnonzero(stalled != 0)
        return sparse(rows, np.minimum(stalled[rows], self.overhead[rows]), len(calls))
