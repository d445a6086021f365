"""A graph that can be edited and rescheduled."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TypeVar

import numpy as np

from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.rules.hardware import CAPACITY
from gpuwhy.causes.scheduling import OWN_EDGE, Demands, Network, Schedule, schedule, sweep, sweep_order
from gpuwhy.columns.arrays import Array, as_slice, mask_of, null_where, rows_where, take
from gpuwhy.columns.types import NULL, Mask, Rows, Times
from gpuwhy.platforms.costs import Costs
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.replay.lags import Lags
from gpuwhy.replay.packed import PackedTimes
from gpuwhy.support.threads import in_blocks

T = TypeVar("T")
Change = Callable[[slice, Array], Array]


class Scenario(Enum):
    """How every doubt is resolved. The two extremes give a prediction's range."""

    FAST = 0
    LIKELY = 1
    SLOW = 2

    def pick(self, fast: T, likely: T, slow: T) -> T:
        return (fast, likely, slow)[self.value]


class Plan:
    """Calls and activities are given as row numbers; edges as masks over `edges`."""

    def __init__(self, graph: Graph, lags: Lags, costs: Costs, scenario: Scenario = Scenario.LIKELY) -> None:
        self.graph, self.costs, self.scenario, self._lags = graph, costs, scenario, lags
        self.edges, self.lag, self._waits = lags.edges, lags.lag.unpacked(), lags.waits
        self.alive = np.ones(len(lags.edges), bool)
        self._waiters, self._extra_hold = lags.waiters, graph.claims.extra_hold
        nodes, program = graph.nodes, graph.program
        self._own = np.zeros(nodes.count, np.int64)  # per node: the lag of its own edge
        gaps, durations = self._own[nodes.call_starts], self._own[nodes.activity_ends]
        np.subtract(program.calls.start, take(graph.time, lags.own_source[nodes.call_starts]), out=gaps)
        np.subtract(program.activities.end, program.activities.start, out=durations)
        self._own[nodes.call_ends] = lags.own_overhead

    def stored(self) -> Callable[[], "Plan"]:
        """Makes copies of the plan as it is now, which is kept in half the memory."""
        rest, lag, own = copy.copy(self), PackedTimes(self.lag), PackedTimes(self._own)
        rest.alive = self.alive.copy()
        del rest.lag, rest._own

        def restored() -> "Plan":
            twin = copy.copy(rest)
            twin.lag, twin.alive, twin._own = lag.unpacked(), rest.alive.copy(), own.unpacked()
            return twin

        return restored

    def into(self, nodes: Array) -> Array:
        return self._among(self.edges.target, nodes)

    def out_of(self, nodes: Array) -> Array:
        return self._among(self.edges.source, nodes)

    def _among(self, ends: Array, nodes: Array) -> Array:
        return take(mask_of(nodes, self.graph.nodes.count), ends) if len(nodes) else np.zeros(len(ends), bool)

    def of_kind(self, *kinds: Edge) -> Array:
        return self.edges.of_kind(*kinds)

    def drop(self, edges: Array) -> None:
        self.alive &= ~edges

    def cap(self, edges: Array, lag: float) -> None:
        self.lag[edges & (self.lag > int(lag))] = int(lag)

    def set_delays(self, edges: Mask, lag: float) -> None:
        """Give this lag to those of the edges that have a delay. An overlap stays as it is."""
        self.lag[edges & (self.lag > 0)] = lag

    def shorten(self, edges: Mask, by_source: Times) -> None:
        """Take from each edge's lag the time that `by_source` has for its source node, but leave no less than 0."""
        rows = np.flatnonzero(edges)
        self.lag[rows] = np.maximum(self.lag[rows] - by_source[self.edges.source[rows]], 0)

    def repeat_from(self, edges: Rows, other_source: Rows, kind: Edge) -> None:
        """Add edges with the targets and lags of these. `other_source` maps a source node to a new one, or to NULL."""
        self.add(other_source[self.edges.source[edges]], self.edges.target[edges], kind, self.lag[edges])

    def add(self, source: Array, target: Array, kind: Edge, lag: Array | float) -> None:
        whole = (source != NULL) & (target != NULL)
        if not whole.any():
            return
        if kind == Edge.WAIT:
            self._waits = np.concatenate([self._waits, len(self.edges) + np.arange(whole.sum())])
            self._waiters = np.concatenate([self._waiters, self.graph.nodes.call_of(target[whole])])
        self.edges = Edges.join([self.edges, link(source, target, kind)])
        self.lag = np.concatenate([self.lag, np.broadcast_to(lag, len(source))[whole].astype(np.int64)])
        self.alive = np.concatenate([self.alive, np.ones(whole.sum(), bool)])

    def host_gaps(self, calls: Array) -> Array:
        return np.maximum(self._own[self.graph.nodes.call_starts][calls], 0)

    def overheads(self, calls: Array) -> Array:
        return self._own[self.graph.nodes.call_ends][calls]

    def durations(self, activities: Array) -> Array:
        return np.array(take(self._own[self.graph.nodes.activity_ends], activities))

    def set_host_gaps(self, calls: Array, gaps: Array | float) -> None:
        own = self._own[self.graph.nodes.call_starts]
        own[calls] = np.minimum(own[calls], 0) + _lengths(gaps)

    def set_overheads(self, calls: Array, overheads: Array | float) -> None:
        with self._keeping_waits(mask_of(calls, self.graph.nodes.calls)):
            self._own[self.graph.nodes.call_ends][calls] = _lengths(overheads)

    def change_host_gaps(self, wanted: Array, change: Change) -> None:
        """For a mask of many calls. `change` gets a stretch of all calls and their gaps, and returns new ones."""

        def keeping_overlaps(calls: slice, own: Array) -> Array:
            changed: Array = np.minimum(own, 0) + _lengths(change(calls, np.maximum(own, 0)))
            return changed

        _change(self._own[self.graph.nodes.call_starts], wanted, keeping_overlaps)

    def change_overheads(self, wanted: Array, change: Change) -> None:
        with self._keeping_waits(wanted):
            _change(self._own[self.graph.nodes.call_ends], wanted, lambda calls, own: _lengths(change(calls, own)))

    @contextmanager
    def _keeping_waits(self, calls: Array) -> Iterator[None]:
        """What a call does after its wait shrinks along with what it does without one."""
        rows = take(self._waits, rows_where(take(calls, self._waiters) & take(self.alive, self._waits)))
        waiting = take(self.edges.target, rows)
        before = np.array(take(self._own, waiting))
        yield
        lag = take(self.lag, rows)
        self.lag[rows] = np.maximum(lag + take(self._own, waiting) - before, np.minimum(lag, 0))

    def set_durations(self, activities: Array, durations: Array | float) -> None:
        """An overlap with the next activity, and the claim on hardware, scale with the activity."""
        nodes, places = self.graph.nodes, as_slice(activities) or activities
        own, source, old = self._own[nodes.activity_ends], self.edges.source, self.durations(activities)
        is_after = (source >= nodes.activity_ends.start) & (source < nodes.first_marker)
        overlaps = np.flatnonzero(is_after & (self.lag < 0))
        before = self._own[source[overlaps]]
        own[places] = new = np.broadcast_to(_lengths(durations), len(old))
        now = self._own[source[overlaps]]
        self.lag[overlaps] = self.lag[overlaps] * np.where(now < before, now / np.maximum(before, 1), 1)
        cut_short = np.flatnonzero(take(self._extra_hold, activities) < 0)
        if len(cut_short):
            self._extra_hold, rows = self._extra_hold.copy(), activities[cut_short]
            self._extra_hold[rows] = np.floor(self._extra_hold[rows] * (new[cut_short] / np.maximum(old[cut_short], 1)))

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

    def into_times(self) -> Array:
        """Per node. They take the place of the plan's own data, so it is of no use afterwards."""
        claimants, steps = self._claimants(), self._lags.steps
        if steps is not None and self.edges is not self._lags.edges and not len(claimants):
            self.edges, self.lag, self.alive = self.edges.rows(self.alive), self.lag[self.alive], self.alive[self.alive]
            steps = sweep_order(self.graph.nodes.count, self._lags.own_source, self.edges)
        if steps is None or len(claimants):
            return self._scheduled(claimants, with_edges=False).time
        time = sweep(steps, self._network(self.edges.target), self.alive)
        del self._own
        _follow_the_program(self.graph, time)
        return time

    def run(self) -> Timeline:
        graph, nodes, claimants = self.graph, self.graph.nodes, self._claimants()
        time, edge, blocker = self._scheduled(claimants, with_edges=True)
        own_source, own_kind = graph.own_edges()
        previous = np.where(edge == OWN_EDGE, own_source, take(self.edges.source, edge))
        via = np.where(edge == OWN_EDGE, own_kind, take(self.edges.kind, edge))
        blocked = nodes.activity_start(claimants[blocker != NULL])
        previous[blocked], via[blocked] = nodes.activity_end(claimants[blocker[blocker != NULL]]), Edge.HARDWARE
        return Timeline(time, previous, via)

    def _claimants(self) -> Array:
        """While streams keep their order, hardware that all of them together cannot fill holds nothing up."""
        if (~self.alive & (self.edges.kind == Edge.STREAM)).any():
            return np.flatnonzero(self.graph.claims.demand)
        return self._lags.competitors

    def _network(self, target: Array) -> Network:
        graph = self.graph
        recorded = graph.time[: graph.nodes.first_marker]  # a marker with nothing to wait for holds nothing up
        return Network(
            graph.nodes.count, recorded, self.edges.source, target, self.lag, self._lags.own_source, self._own
        )

    def _scheduled(self, claimants: Array, with_edges: bool) -> Schedule:
        graph, nodes, claims = self.graph, self.graph.nodes, self.graph.claims
        network = self._network(null_where(~self.alive, self.edges.target))
        resource, demand = claims.resource[claimants], claims.demand[claimants]
        hold = np.maximum(self.durations(claimants) + self._extra_hold[claimants], 0)
        result = schedule(
            network, Demands(nodes.activity_start(claimants), resource, demand, hold, CAPACITY), with_edges
        )
        _follow_the_program(graph, result.time)
        return result


def _change(values: Array, wanted: Array, change: Change) -> None:
    def of_block(rows: slice) -> None:
        np.copyto(values[rows], change(rows, values[rows]), where=wanted[rows].all() or wanted[rows])

    in_blocks(len(values), of_block)


def _lengths(values: Array | float) -> Array:
    lengths: Array = np.maximum(values, 0).astype(np.int64, copy=False)
    return lengths


def _follow_the_program(graph: Graph, time: Array) -> None:
    """Calls that nothing depends on must not outlast the program: polls, nested calls, and threads that only watch."""
    program, nodes = graph.program, graph.nodes
    rows = graph.dependent_calls
    within = nodes.call_end(
        np.where(graph.poll_ended_by[rows] != NULL, graph.poll_ended_by[rows], program.outermost[rows])
    )
    for ends in (nodes.call_start(rows), nodes.call_end(rows)):
        time[ends] = np.minimum(time[ends], time[within])
    if program.is_passive.any() and not program.is_passive.all():
        passive = np.tile(program.is_passive, 2)
        recorded, replayed = graph.time[: len(passive)], time[: len(passive)]
        order = np.flatnonzero(~passive)[np.argsort(recorded[~passive], kind="stable")]
        shift = np.interp(recorded[passive], recorded[order], replayed[order] - recorded[order])
        replayed[passive] = recorded[passive] + np.round(shift).astype(np.int64)
