"""A graph that can be edited and rescheduled."""

import copy
from enum import Enum
from typing import TypeVar

import numpy as np

from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.hardware import CAPACITY
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.causes.scheduling import OWN_EDGE, Demands, Network, Schedule, schedule
from gpuwhy.replay.lags import Lags
from gpuwhy.trace.arrays import NULL, Array, all_rows, mask_of, take
from gpuwhy.trace.costs import Costs

T = TypeVar("T")
Rows = Array | slice


class Lean(Enum):
    """How every doubt is resolved. The two extremes give a prediction's range."""

    FAST = 0
    LIKELY = 1
    SLOW = 2

    def pick(self, fast: T, likely: T, slow: T) -> T:
        return (fast, likely, slow)[self.value]


class Plan:
    """Calls and activities are given as row numbers or slices; edges as masks over `edges`."""

    def __init__(self, graph: Graph, lags: Lags, costs: Costs, lean: Lean = Lean.LIKELY) -> None:
        self.graph, self.costs, self.lean, self._lags = graph, costs, lean, lags
        self.edges, self.lag, self._waits = lags.edges, lags.lag.copy(), lags.waits
        self.alive = np.ones(len(lags.edges), bool)
        self.hold = graph.claims.hold
        nodes, program = graph.nodes, graph.program
        self._own = np.zeros(nodes.first_marker, np.int64)  # per node: the lag of its own edge
        self._own[nodes.call_starts] = program.calls.start - take(graph.time, lags.own_source[nodes.call_starts])
        self._own[nodes.call_ends], self._own[nodes.activity_ends] = lags.own_overhead, program.activities.duration

    def copy(self) -> "Plan":
        twin = copy.copy(self)
        twin.lag, twin.alive, twin._own = self.lag.copy(), self.alive.copy(), self._own.copy()
        return twin

    def into(self, nodes: Array) -> Array:
        return take(mask_of(nodes, self.graph.nodes.count), self.edges.target)

    def out_of(self, nodes: Array) -> Array:
        return take(mask_of(nodes, self.graph.nodes.count), self.edges.source)

    def of_kind(self, *kinds: Edge) -> Array:
        return self.edges.of_kind(*kinds)

    def drop(self, edges: Array) -> None:
        self.alive &= ~edges

    def cap(self, edges: Array, lag: float) -> None:
        np.minimum(self.lag, int(lag), out=self.lag, where=edges)

    def add(self, source: Array, target: Array, kind: Edge, lag: Array | float) -> None:
        whole = (source != NULL) & (target != NULL)
        if not whole.any():
            return
        if kind == Edge.WAIT:
            self._waits = np.concatenate([self._waits, len(self.edges) + all_rows(whole.sum())])
        self.edges = Edges.join([self.edges, link(source, target, kind)])
        self.lag = np.concatenate([self.lag, np.broadcast_to(lag, len(source))[whole].astype(np.int64)])
        self.alive = np.concatenate([self.alive, np.ones(whole.sum(), bool)])

    def host_gaps(self, calls: Rows) -> Array:
        return np.maximum(self._own[self.graph.nodes.call_starts][calls], 0)

    def overheads(self, calls: Rows) -> Array:
        return _copied(self._own[self.graph.nodes.call_ends], calls)

    def durations(self, activities: Rows) -> Array:
        return _copied(self._own[self.graph.nodes.activity_ends], activities)

    def set_host_gaps(self, calls: Rows, gaps: Array | float) -> None:
        own = self._own[self.graph.nodes.call_starts]
        own[calls] = np.minimum(own[calls], 0) + _lengths(gaps)

    def set_overheads(self, calls: Rows, overheads: Array | float) -> None:
        """What a call does after its wait shrinks along with what it does without one."""
        own = self._own[self.graph.nodes.call_ends]
        waiting = take(self.edges.target, self._waits)
        change = -take(self._own, waiting)
        own[calls] = _lengths(overheads)
        change += take(self._own, waiting)
        changed = np.flatnonzero(change)
        rows = self._waits[changed].astype(np.intp)
        self.lag[rows] = np.maximum(self.lag[rows] + change[changed], np.minimum(self.lag[rows], 0))

    def set_durations(self, activities: Array, durations: Array | float) -> None:
        """An overlap with the next activity, and the claim on hardware, scale with the activity."""
        nodes, old, new = self.graph.nodes, self.durations(activities), _lengths(durations)
        scale = np.ones(nodes.activities)
        scale[activities] = ratio = new / np.maximum(old, 1)
        source = self.edges.source
        overlaps = np.flatnonzero(
            (self.lag < 0) & (source >= nodes.activity_ends.start) & (source < nodes.first_marker)
        )
        self.lag[overlaps] = self.lag[overlaps] * np.minimum(scale[nodes.activity_of(source[overlaps])], 1)
        extra, self.hold = self.hold[activities] - old, self.hold.copy()
        self.hold[activities] = np.maximum(new + np.where(extra < 0, extra * ratio, extra), 0)
        self._own[nodes.activity_ends][activities] = new

    def stop_waiting(self, calls: Array) -> None:
        """The calls no longer wait for the GPU, and the copies among them become asynchronous."""
        graph, nodes = self.graph, self.graph.nodes
        if not len(calls):
            return
        self.drop(self.into(nodes.call_end(calls)) & self.of_kind(Edge.WAIT, Edge.TRANSFER))
        copies = calls[graph.program.own_activity[calls] != NULL]
        self.set_overheads(copies, np.minimum(self.overheads(copies), self.costs.launch_ns))
        starts = nodes.activity_start(graph.program.own_activity[copies])
        # The time spent staging went with the blocking.
        self.drop(self.into(starts) & self.of_kind(Edge.LAUNCH))
        self.cap(self.into(starts), LAUNCH_LATENCY_NS + STREAM_GAP_NS)
        self.add(nodes.call_end(copies), starts, Edge.LAUNCH, LAUNCH_LATENCY_NS)

    def remove_calls(self, calls: Array) -> None:
        self.drop(self.into(self.graph.nodes.call_end(calls)) & self.of_kind(*BLOCKING))
        self.set_overheads(calls, 0)

    def times(self) -> Array:
        """Per node."""
        return self._scheduled(self._claimants(), with_edges=False).time

    def run(self) -> Timeline:
        graph, nodes, claimants = self.graph, self.graph.nodes, self._claimants()
        time, edge, blocker = self._scheduled(claimants, with_edges=True)
        previous, via = np.array(take(self.edges.source, edge)), np.array(take(self.edges.kind, edge))
        own_kind = np.where(all_rows(nodes.count) < nodes.call_ends.stop, np.int8(Edge.CALL), np.int8(Edge.RUN))
        own_kind[nodes.call_starts] = graph.timeline.via[nodes.call_starts]
        np.copyto(previous, self._lags.own_source, where=edge == OWN_EDGE)
        np.copyto(via, own_kind, where=edge == OWN_EDGE)
        blocked = nodes.activity_start(claimants[blocker != NULL])
        previous[blocked], via[blocked] = nodes.activity_end(claimants[blocker[blocker != NULL]]), Edge.HARDWARE
        return Timeline(time, previous, via)

    def _claimants(self) -> Array:
        """While streams keep their order, hardware that all of them together cannot fill holds nothing up."""
        if (~self.alive & (self.edges.kind == Edge.STREAM)).any():
            return np.flatnonzero(self.graph.claims.demand)
        return self._lags.competitors

    def _scheduled(self, claimants: Array, with_edges: bool) -> Schedule:
        graph, nodes, claims = self.graph, self.graph.nodes, self.graph.claims
        target = self.edges.target if self.alive.all() else self.edges.target | -(~self.alive).view(np.int8)
        timed = slice(nodes.first_marker)  # a marker with nothing to wait for holds nothing up
        own = self._lags.own_source[timed], self._own
        network = Network(nodes.count, graph.time[timed], self.edges.source, target, self.lag, *own)
        resource, demand, hold = claims.resource[claimants], claims.demand[claimants], self.hold[claimants]
        result = schedule(
            network, Demands(nodes.activity_start(claimants), resource, demand, hold, CAPACITY), with_edges
        )
        _follow_the_program(graph, result.time)
        return result


def _copied(values: Array, rows: Rows) -> Array:
    return values[rows].copy() if isinstance(rows, slice) else values[rows]


def _lengths(values: Array | float) -> Array:
    lengths: Array = np.maximum(values, 0).astype(np.int64, copy=False)
    return lengths


def _follow_the_program(graph: Graph, time: Array) -> None:
    """Calls that nothing depends on must not outlast the program: polls, nested calls, and threads that only watch."""
    program, nodes = graph.program, graph.nodes
    rows = np.flatnonzero((graph.poll_ended_by != NULL) | ~program.is_outermost)
    within = nodes.call_end(
        np.where(graph.poll_ended_by[rows] != NULL, graph.poll_ended_by[rows], program.outermost[rows])
    )
    for ends in (nodes.call_start(rows), nodes.call_end(rows)):
        time[ends] = np.minimum(time[ends], time[within])
    passive = np.tile(program.is_passive, 2)
    if passive.any() and not passive.all():
        recorded, replayed = graph.time[: len(passive)], time[: len(passive)]
        order = np.flatnonzero(~passive)[np.argsort(recorded[~passive], kind="stable")]
        shift = np.interp(recorded[passive], recorded[order], replayed[order] - recorded[order])
        replayed[passive] = recorded[passive] + np.round(shift).astype(np.int64)
