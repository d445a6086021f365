"""A graph that can be edited and rescheduled."""

from enum import Enum
from typing import TypeVar

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.hardware import CAPACITY
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.replay.lags import Lags
from gpuwhy.trace.arrays import NULL, Array, mask_of, take
from gpuwhy.trace.costs import Costs

T = TypeVar("T")


class Lean(Enum):
    """How every doubt is resolved. The two extremes give a prediction's range."""

    FAST = 0
    LIKELY = 1
    SLOW = 2

    def pick(self, fast: T, likely: T, slow: T) -> T:
        return (fast, likely, slow)[self.value]


class Plan:
    """Calls and activities are given as row numbers; edges as masks over `edges`."""

    def __init__(self, graph: Graph, lags: Lags, costs: Costs, lean: Lean = Lean.LIKELY) -> None:
        self.graph, self.costs, self.lean, self._lags = graph, costs, lean, lags
        self.edges = lags.edges
        self.lag = lags.lag.copy()
        self.alive = np.ones(len(lags.edges), bool)
        self.hold = graph.claims.hold.copy()

    def copy(self) -> "Plan":
        twin = Plan(self.graph, self._lags, self.costs, self.lean)
        twin.edges, twin.lag, twin.alive, twin.hold = self.edges, self.lag.copy(), self.alive.copy(), self.hold.copy()
        return twin

    def into(self, nodes: Array) -> Array:
        return mask_of(nodes, self.graph.nodes.count)[self.edges.target]

    def out_of(self, nodes: Array) -> Array:
        return mask_of(nodes, self.graph.nodes.count)[self.edges.source]

    def of_kind(self, *kinds: Edge) -> Array:
        return mask_of(np.array(kinds), len(Edge))[self.edges.kind]

    def drop(self, edges: Array) -> None:
        self.alive &= ~edges

    def cap(self, edges: Array, lag: float) -> None:
        self.lag[edges] = np.minimum(self.lag[edges], int(lag))

    def add(self, source: Array, target: Array, kind: Edge, lag: Array | float) -> None:
        whole = (source != NULL) & (target != NULL)
        self.edges = Edges.join([self.edges, link(source, target, kind)])
        self.lag = np.concatenate([self.lag, np.broadcast_to(lag, len(source))[whole].astype(np.int64)])
        self.alive = np.concatenate([self.alive, np.ones(whole.sum(), bool)])

    def host_gaps(self, calls: Array) -> Array:
        return np.maximum(take(self.lag, self._lags.gap_edge[calls], 0), 0)

    def overheads(self, calls: Array) -> Array:
        overheads: Array = self.lag[self._lags.call_edge[calls]]
        return overheads

    def durations(self, activities: Array) -> Array:
        durations: Array = self.lag[self._lags.run_edge[activities]]
        return durations

    def set_host_gaps(self, calls: Array, gaps: Array | float) -> None:
        edge = self._lags.gap_edge[calls]
        change = np.maximum(gaps, 0).astype(np.int64) - self.host_gaps(calls)
        self.lag[edge[edge != NULL]] += change[edge != NULL]

    def set_overheads(self, calls: Array, overheads: Array | float) -> None:
        """What a call does after its wait shrinks along with what it does without one."""
        nodes = self.graph.nodes
        change = np.zeros(nodes.count, np.int64)
        change[nodes.call_end(calls)] = np.maximum(overheads, 0).astype(np.int64) - self.overheads(calls)
        rows = np.flatnonzero(self.of_kind(Edge.CALL, Edge.WAIT, Edge.QUEUE))
        self.lag[rows] = np.maximum(self.lag[rows] + change[self.edges.target[rows]], np.minimum(self.lag[rows], 0))

    def set_durations(self, activities: Array, durations: Array | float) -> None:
        """An overlap with the next activity, and the claim on hardware, scale with the activity."""
        new = np.maximum(durations, 0).astype(np.int64)
        scale = np.ones(self.graph.nodes.count)
        scale[self.graph.nodes.activity_end(activities)] = ratio = new / np.maximum(self.durations(activities), 1)
        overlaps = np.flatnonzero(self.lag < 0)
        self.lag[overlaps] = self.lag[overlaps] * np.minimum(scale[self.edges.source[overlaps]], 1)
        extra = self.hold[activities] - self.durations(activities)
        self.hold[activities] = np.maximum(new + np.where(extra < 0, extra * ratio, extra), 0)
        self.lag[self._lags.run_edge[activities]] = new

    def stop_waiting(self, calls: Array) -> None:
        """The calls no longer wait for the GPU, and the copies among them become asynchronous."""
        graph, nodes = self.graph, self.graph.nodes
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

    def run(self) -> Timeline:
        graph, nodes, claims = self.graph, self.graph.nodes, self.graph.claims
        edges = self.edges.rows(self.alive)
        claimants = np.flatnonzero(claims.demand)
        unforced = graph.time.copy()
        unforced[nodes.first_marker :] = 0  # a marker with nothing to wait for holds nothing up
        time, edge, blocker = _core.reschedule(
            unforced,
            edges.source,
            edges.target,
            self.lag[self.alive],
            nodes.activity_start(claimants).astype(np.int32),
            claims.resource[claimants],
            claims.demand[claimants],
            self.hold[claimants],
            CAPACITY,
        )
        previous, via = take(edges.source, edge), take(edges.kind, edge)
        blocked = nodes.activity_start(claimants[blocker != NULL])
        previous[blocked], via[blocked] = nodes.activity_end(claimants[blocker[blocker != NULL]]), Edge.HARDWARE
        _follow_the_program(graph, time)
        return Timeline(time, previous, via)


def _follow_the_program(graph: Graph, time: Array) -> None:
    """Calls that nothing depends on must not outlast the program: polls, nested calls, and threads that only watch."""
    program, nodes = graph.program, graph.nodes
    within = np.where(graph.poll_ended_by != NULL, graph.poll_ended_by, program.outermost)
    for ends in (nodes.call_starts, nodes.call_ends):
        time[ends] = np.minimum(time[ends], time[nodes.call_end(within)])
    passive = np.tile(program.is_passive, 2)
    if passive.any() and not passive.all():
        recorded, replayed = graph.time[: len(passive)], time[: len(passive)]
        order = np.flatnonzero(~passive)[np.argsort(recorded[~passive], kind="stable")]
        shift = np.interp(recorded[passive], recorded[order], replayed[order] - recorded[order])
        replayed[passive] = recorded[passive] + np.round(shift).astype(np.int64)
