"""The dependency graph of a trace, and what can be read straight off it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.causes import stalls
from gpuwhy.causes.edges import BLOCKING, Edge, Edges, Nodes
from gpuwhy.causes.hardware import Claims
from gpuwhy.causes.ordering import Operations
from gpuwhy.causes.program import Program
from gpuwhy.trace.arrays import NULL, Array, mask_of, take
from gpuwhy.trace.schema import StallKind


@dataclass(frozen=True, eq=False)
class Timeline:
    """Per node: when it happened, and the node and kind of edge that held it until then. Recorded or replayed."""

    time: Array
    previous: Array
    via: Array


@dataclass(frozen=True, eq=False)
class Graph:
    program: Program
    nodes: Nodes
    edges: Edges
    operations: Operations
    claims: Claims
    time: Array  # per node
    binding: Array  # per node: its binding edge, or NULL for the very first
    poll_ended_by: Array  # per call: the last query of its polling loop

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.time, take(self.edges.source, self.binding), take(self.edges.kind, self.binding))

    def through_markers(self, node: Array) -> tuple[Array, Array, Array]:
        """What held each node, past any markers: that node, the most specific edge, and if any was inferred."""
        first = self.nodes.first_marker
        origin, via = self.timeline.previous, self.timeline.via
        inferred = take(self.edges.inferred, self.binding, False)
        rows = np.concatenate([np.arange(first, self.nodes.count), node])
        origin, via, inferred = origin[rows], via[rows], inferred[rows]
        for _ in range(len(rows).bit_length()):  # each round doubles the distance covered
            pending = np.flatnonzero(origin >= first)
            marker = origin[pending] - first
            via[pending] = np.maximum(via[pending], via[marker])
            inferred[pending] |= inferred[marker]
            origin[pending] = origin[marker]
        tail = slice(len(rows) - len(node), None)
        return origin[tail], via[tail], inferred[tail]

    def calls_with(self, *kinds: Edge) -> Array:
        """Per call: an edge of one of these kinds leads to its end, binding or not."""
        return mask_of(self.nodes.call_of(self.edges.target[np.isin(self.edges.kind, kinds)]), self.nodes.calls)

    @cached_property
    def blocks_on_copy(self) -> Array:
        return self.calls_with(Edge.TRANSFER)

    @cached_property
    def released_by(self) -> Array:
        """Per call: the node that ended its wait for other work, or NULL. Its own transfer is no waiting."""
        previous, via = self.timeline.previous, self.timeline.via
        node = np.where(np.isin(via[self.nodes.call_ends], BLOCKING), previous[self.nodes.call_ends], NULL)
        copies = np.flatnonzero(via[self.nodes.call_ends] == Edge.TRANSFER)
        began = self.nodes.activity_start(self.program.own_activity[copies])
        node[copies] = np.where(via[began] == Edge.LAUNCH, NULL, previous[began])
        return node

    @cached_property
    def waiting(self) -> Array:
        """Per call: how long it waited for other work. Every query of a polling loop shares that loop's wait."""
        calls, program = self.program.calls, self.program
        node = np.where(self.poll_ended_by == NULL, self.released_by, take(self.released_by, self.poll_ended_by))
        transfers = self.timeline.via[self.nodes.call_ends] == Edge.TRANSFER
        at_most = np.where(transfers, np.minimum(program.per_call(program.activities.start), calls.end), calls.end)
        waiting: Array = np.maximum(np.minimum(take(self.time, node, 0), at_most) - calls.start, 0)
        return waiting

    @cached_property
    def transferring(self) -> Array:
        """Per call: how long it was blocked on its own copy."""
        calls, program = self.program.calls, self.program
        start, end = program.per_call(program.activities.start), program.per_call(program.activities.end)
        overlap = np.maximum(np.minimum(end, calls.end) - np.maximum(start, calls.start), 0)
        return np.where(self.timeline.via[self.nodes.call_ends] == Edge.TRANSFER, overlap, 0)

    @cached_property
    def overhead(self) -> Array:
        """Per call: the time that is neither waiting nor transfer."""
        overhead: Array = self.program.calls.duration - self.waiting - self.transferring
        return overhead

    @cached_property
    def host_gap(self) -> Array:
        """Per call: the host code before it, since its thread's last call or the hand-off to that thread."""
        start = self.program.calls.start
        previous = self.timeline.previous[self.nodes.call_starts]
        return np.where(previous == NULL, 0, np.maximum(start - self.time[previous], 0))

    @cached_property
    def startup(self) -> Array:
        """Per call: the part of its overhead that is start-up."""
        return stalls.startup_time(self.program, self.overhead - self.tracing[self.nodes.call_ends])

    @cached_property
    def tracing(self) -> Array:
        """Per host node: how long the tracer's recorded stalls held the thread just before it."""
        calls, kinds = self.program.calls, (StallKind.TRACING,)
        before = stalls.stalled_time(self.program, kinds, calls.start - self.host_gap, calls.start)
        during = stalls.stalled_time(self.program, kinds, calls.start + self.waiting, calls.end)
        return np.concatenate([before, np.minimum(during, self.overhead)])
