"""A lag for every edge, such that replaying them unedited gives back the recorded times."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.build import binding_edges
from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.rules.hardware import CAPACITY
from gpuwhy.causes.rules.launch_queue import USUAL_DEPTH
from gpuwhy.causes.scheduling import sweep_order
from gpuwhy.columns.arrays import Array, group_ids, mask_of, max_by, median_by, null_where, rows_where, sum_by, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.replay.packed import PackedTimes
from gpuwhy.trace.tables.activities import ActivityKind

_ENOUGH_SAMPLES = 5
_KINDS = len(ActivityKind) + 2  # and the two ends of a call


@dataclass(frozen=True, eq=False)
class Lags:
    """The graph's edges without the hardware's, which a replay competes for anew, and with limits that never bound."""

    edges: Edges
    lag: PackedTimes
    own_source: Array  # per node
    own_overhead: Array  # per call: the lag of its end's own edge
    waits: Array  # the recorded edges that let a call return, other than that of its own copy
    waiters: Array  # the call of each
    competitors: Array  # the activities whose hardware can be full
    steps: Array | None  # an order for sweeps, where they will do


def recorded_lags(graph: Graph) -> Lags:
    nodes, own_source = graph.nodes, graph.own_edges()[0]
    edges = graph.edges.rows(graph.edges.kind != Edge.HARDWARE)

    def slack_of(these: Edges) -> Array:
        slack: Array = take(graph.time, these.target) - take(graph.time, these.source)
        if graph.claims.waited.any():
            slack -= take(graph.claims.waited, nodes.activity_of(these.target), 0)
        return slack

    slack, waits = slack_of(edges), rows_where(edges.of_kind(Edge.WAIT, Edge.QUEUE))
    limits, competitors = _limits(graph, edges, slack), _competitors(graph)
    _cap_at_the_usual(graph, edges, slack, _binding(graph, edges, own_source))
    lag = PackedTimes(np.concatenate([slack, np.minimum(slack_of(limits), 0)]))
    del slack
    edges = Edges.join([edges, limits])
    steps = None if len(competitors) else sweep_order(nodes.count, own_source, edges)
    waiters = nodes.call_of(take(edges.target, waits))
    return Lags(edges, lag, own_source, _own_overheads(graph, own_source), waits, waiters, competitors, steps)


def _binding(graph: Graph, edges: Edges, own_source: Array) -> Array:
    """Per edge: it let its target go last, leaving the hardware aside."""
    via = take(graph.timeline.via, edges.target)
    binds: Array = (via == edges.kind) & (take(graph.timeline.previous, edges.target) == edges.source)
    if (is_hidden := via == Edge.HARDWARE).any():
        binds[is_hidden] = binding_edges(graph.nodes, edges.rows(is_hidden), graph.time, own_source)
    return binds


def _own_overheads(graph: Graph, own_source: Array) -> Array:
    """A call's overhead, except for one that ends a polling loop."""
    ends, via = graph.nodes.call_ends, graph.timeline.via
    if (graph.poll_ended_by == NULL).all():
        return graph.overhead
    own: Array = graph.program.calls.end - take(graph.time, own_source[ends])
    return np.minimum(own, graph.overhead, out=own, where=via[ends] != Edge.CALL)


def _competitors(graph: Graph) -> Array:
    """A stream runs one thing at a time, except for a graph's nodes."""
    claims, program = graph.claims, graph.program
    lane = group_ids(claims.resource, program.stream)
    lanes, resources = int(lane.max(initial=0)) + 1, int(claims.resource.max(initial=0)) + 1
    most = sum_by(max_by(lane, claims.resource, lanes, 0), max_by(lane, claims.demand, lanes, 0), resources)
    is_unordered = (claims.demand > 0) & (program.in_graph | (program.stream == NULL) | (claims.blocker != NULL))
    can_be_full = (most > CAPACITY) | mask_of(claims.resource[is_unordered], resources)
    return np.flatnonzero(take(can_be_full, claims.resource) & (claims.demand > 0))


def _cap_at_the_usual(graph: Graph, edges: Edges, slack: Array, binds: Array) -> None:
    """An edge that did not bind shows only that its lag was no longer than its slack."""
    nodes, kinds = graph.nodes, graph.program.activities.kind
    returns = np.flatnonzero(edges.of_kind(*BLOCKING) & ~binds)
    slack[returns] = np.minimum(slack[returns], graph.overhead[nodes.call_of(edges.target[returns])])

    at_once = np.flatnonzero(((edges.target < nodes.calls) | (edges.target >= nodes.first_marker)) & ~binds)
    slack[at_once] = np.minimum(slack[at_once], 0)

    # Like edges that did bind show the lag: between the same kinds of work, or from the same end of a call.
    target = nodes.activity_of(edges.target)
    before = take(kinds, nodes.activity_of(edges.source)) + 2 - (edges.source < nodes.calls)
    alike = (edges.kind.astype(np.int16) * _KINDS + take(kinds, target, 0)) * _KINDS + before
    seen = np.flatnonzero(binds & (take(graph.claims.blocker, target, 0) == NULL))
    classes, seen_alike = np.arange(len(Edge) * _KINDS**2), alike[seen]
    learned = median_by(seen_alike, slack[seen], len(classes))
    enough = sum_by(seen_alike, constant(1, len(seen)), len(classes)) >= _ENOUGH_SAMPLES
    assumed = np.where(classes // _KINDS**2 == Edge.LAUNCH, LAUNCH_LATENCY_NS, STREAM_GAP_NS)
    usual = take(np.where(enough, learned, assumed), null_where(binds | (target == NULL), alike), 2**62)
    np.minimum(slack, usual, out=slack)


def _limits(graph: Graph, edges: Edges, slack: Array) -> Edges:
    """Work cannot start before its call does, and the host cannot run further ahead than the queue is deep."""
    nodes, operations = graph.nodes, graph.operations
    early = edges.rows((edges.kind == Edge.LAUNCH) & (slack < 0))
    is_deep = operations.stream[USUAL_DEPTH:] == operations.stream[:-USUAL_DEPTH]
    calls = null_where(~is_deep, operations.call[USUAL_DEPTH:])
    queue = link(operations.last[:-USUAL_DEPTH], nodes.call_end(calls), Edge.QUEUE, True)
    held = queue.rows(take(graph.time, queue.source) <= take(graph.time, queue.target))
    return Edges.join([link(nodes.call_start(nodes.call_of(early.source)), early.target, Edge.LAUNCH), held])
