"""A lag for every edge, such that replaying them unedited gives back the recorded times."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.build import binding_edges
from gpuwhy.causes.edges import BLOCKING, Edge, Edges, link
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.launch_queue import USUAL_DEPTH
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.trace.arrays import NULL, Array, group_ids, max_by, median_by, take

_ENOUGH_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class Lags:
    """The graph's edges without the hardware's, which a replay competes for anew, and with limits that never bound."""

    edges: Edges
    lag: Array
    gap_edge: Array  # per call: the edge that holds the host code before it
    call_edge: Array  # per call: the edge that holds its overhead
    run_edge: Array  # per activity: the edge that holds its duration


def recorded_lags(graph: Graph) -> Lags:
    nodes = graph.nodes
    edges = graph.edges.rows(graph.edges.kind != Edge.HARDWARE)
    due = graph.time.copy()
    due[nodes.activity_starts] = graph.claims.queued
    slack = due[edges.target] - graph.time[edges.source]
    binding = binding_edges(nodes, edges, graph.time)
    binds = binding[edges.target] == np.arange(len(edges))
    # An edge that did not bind shows only that its lag was no longer than its slack.
    lag = np.where(binds, slack, np.minimum(slack, _usual(graph, edges, slack, binds)))

    def by_target(kind: Edge, targets: slice) -> Array:
        rows = np.flatnonzero(edges.kind == kind)
        return max_by(edges.target[rows], rows, nodes.count)[targets].astype(np.int32)

    limits = _limits(graph, edges, due)
    return Lags(
        edges=Edges.join([edges, limits]),
        lag=np.concatenate([lag, np.minimum(due[limits.target] - graph.time[limits.source], 0)]),
        gap_edge=binding[nodes.call_starts],
        call_edge=by_target(Edge.CALL, nodes.call_ends),
        run_edge=by_target(Edge.RUN, nodes.activity_ends),
    )


def _usual(graph: Graph, edges: Edges, slack: Array, binds: Array) -> Array:
    nodes, kinds = graph.nodes, graph.program.activities.kind
    usual = np.zeros(len(edges), np.int64)
    returns = np.flatnonzero(np.isin(edges.kind, (Edge.CALL, *BLOCKING)))
    usual[returns] = graph.overhead[nodes.call_of(edges.target[returns])]

    rows = np.flatnonzero((edges.kind >= Edge.LAUNCH) & (edges.target < nodes.first_marker))
    kind, source, target = edges.kind[rows], edges.source[rows], nodes.activity_of(edges.target[rows])
    # Like edges that did bind show the lag: between the same kinds of work, or from the same end of a call.
    alike = group_ids(kind, kinds[target], take(kinds, nodes.activity_of(source)), source < nodes.calls)
    seen = binds[rows] & (graph.claims.blocker[target] == NULL)
    classes = int(alike.max(initial=NULL)) + 1
    learned = median_by(alike[seen], slack[rows][seen], classes)[alike]
    enough = np.bincount(alike[seen], minlength=classes)[alike] >= _ENOUGH_SAMPLES
    usual[rows] = np.where(enough, learned, np.where(kind == Edge.LAUNCH, LAUNCH_LATENCY_NS, STREAM_GAP_NS))
    return usual


def _limits(graph: Graph, edges: Edges, due: Array) -> Edges:
    """Work cannot start before its call does, and the host cannot run further ahead than the queue is deep."""
    nodes, operations = graph.nodes, graph.operations
    early = edges.rows((edges.kind == Edge.LAUNCH) & (due[edges.target] < graph.time[edges.source]))
    later = np.arange(USUAL_DEPTH, len(operations))
    later = later[operations.stream[later] == operations.stream[later - USUAL_DEPTH]]
    queue = link(operations.last[later - USUAL_DEPTH], nodes.call_end(operations.call[later]), Edge.QUEUE, True)
    held = queue.rows(graph.time[queue.source] <= graph.time[queue.target])
    return Edges.join([link(nodes.call_start(nodes.call_of(early.source)), early.target, Edge.LAUNCH), held])
