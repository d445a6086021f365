"""A lag for every edge, such that replaying them unedited gives back the recorded times."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.build import binding_edges
from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph, own_sources
from gpuwhy.causes.hardware import CAPACITY
from gpuwhy.causes.launch_queue import USUAL_DEPTH
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.trace.arrays import NULL, Array, group_ids, mask_of, max_by, median_by, rows_where, sum_by, take

_ENOUGH_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class Lags:
    """The graph's edges without the hardware's, which a replay competes for anew, and with limits that never bound."""

    edges: Edges
    lag: Array
    own_source: Array  # per node
    own_overhead: Array  # per call: the lag of its end's own edge
    waits: Array  # the edges that let a call return, other than that of its own copy
    competitors: Array  # the activities whose hardware can be full


def recorded_lags(graph: Graph) -> Lags:
    nodes, timeline = graph.nodes, graph.timeline
    edges = graph.edges.rows(graph.edges.kind != Edge.HARDWARE)
    call_starts = Edges.of(source=timeline.previous[nodes.call_starts], kind=timeline.via[nodes.call_starts])
    own_source = own_sources(nodes, call_starts, graph.poll_ended_by)[0]
    due = graph.time.copy()
    due[nodes.activity_starts] = graph.claims.queued
    slack = take(due, edges.target) - take(graph.time, edges.source)
    limits = _limits(graph, edges, slack)
    limit_lag = np.minimum(take(due, limits.target) - take(graph.time, limits.source), 0)
    del due
    binds = binding_edges(nodes, edges, graph.time, own_source)
    # An edge that did not bind shows only that its lag was no longer than its slack.
    np.minimum(slack, _usual(graph, edges, slack, binds), out=slack, where=~binds)
    own = graph.program.calls.end - take(graph.time, own_source[nodes.call_ends])
    np.minimum(own, graph.overhead, out=own, where=timeline.via[nodes.call_ends] != Edge.CALL)
    edges = Edges.join([edges, limits])
    waits = rows_where(edges.of_kind(Edge.WAIT, Edge.QUEUE))
    is_usual = np.array_equal(own, graph.overhead)
    lag = np.concatenate([slack, limit_lag])
    return Lags(edges, lag, own_source, graph.overhead if is_usual else own, waits, _competitors(graph))


def _competitors(graph: Graph) -> Array:
    """A stream runs one thing at a time, except for a graph's nodes."""
    claims, program = graph.claims, graph.program
    lane = group_ids(claims.resource, program.stream)
    lanes, resources = int(lane.max(initial=0)) + 1, int(claims.resource.max(initial=0)) + 1
    most = sum_by(max_by(lane, claims.resource, lanes, 0), max_by(lane, claims.demand, lanes, 0), resources)
    is_unordered = (claims.demand > 0) & (program.in_graph | (program.stream == NULL) | (claims.blocker != NULL))
    can_be_full = (most > CAPACITY) | mask_of(claims.resource[is_unordered], resources)
    return np.flatnonzero(take(can_be_full, claims.resource) & (claims.demand > 0))


def _usual(graph: Graph, edges: Edges, slack: Array, binds: Array) -> Array:
    nodes, kinds = graph.nodes, graph.program.activities.kind
    usual = np.zeros(len(edges), np.int64)
    returns = np.flatnonzero(edges.of_kind(*BLOCKING))
    usual[returns] = graph.overhead[nodes.call_of(edges.target[returns])]

    rows = np.flatnonzero((edges.kind >= Edge.LAUNCH) & (edges.target < nodes.first_marker))
    kind, source, target = take(edges.kind, rows), take(edges.source, rows), nodes.activity_of(take(edges.target, rows))
    # Like edges that did bind show the lag: between the same kinds of work, or from the same end of a call.
    alike = group_ids(kind, take(kinds, target), take(kinds, nodes.activity_of(source)), source < nodes.calls)
    seen = np.flatnonzero(take(binds, rows) & (take(graph.claims.blocker, target) == NULL))
    classes = int(alike.max(initial=NULL)) + 1
    learned = median_by(alike[seen], slack[rows[seen]], classes)
    enough = np.bincount(alike[seen], minlength=classes) >= _ENOUGH_SAMPLES
    assumed = np.where(max_by(alike, kind, classes) == Edge.LAUNCH, LAUNCH_LATENCY_NS, STREAM_GAP_NS)
    usual[rows] = take(np.where(enough, learned, assumed), alike)
    return usual


def _limits(graph: Graph, edges: Edges, slack: Array) -> Edges:
    """Work cannot start before its call does, and the host cannot run further ahead than the queue is deep."""
    nodes, operations = graph.nodes, graph.operations
    early = edges.rows((edges.kind == Edge.LAUNCH) & (slack < 0))
    earlier = np.flatnonzero(operations.stream[USUAL_DEPTH:] == operations.stream[:-USUAL_DEPTH])
    queue = link(operations.last[earlier], nodes.call_end(operations.call[earlier + USUAL_DEPTH]), Edge.QUEUE, True)
    held = queue.rows(take(graph.time, queue.source) <= take(graph.time, queue.target))
    return Edges.join([link(nodes.call_start(nodes.call_of(early.source)), early.target, Edge.LAUNCH), held])
