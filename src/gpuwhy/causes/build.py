"""Builds the graph: first what CUDA's rules give, then what the timestamps add, then each node's binding edge."""

import numpy as np

from gpuwhy.causes.clocks import realigned
from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.graph import Graph, Timeline, own_sources
from gpuwhy.causes.program import Program, join_records
from gpuwhy.causes.rules import blocking, ordering, unlinked
from gpuwhy.causes.rules.cuda_graphs import graph_edges
from gpuwhy.causes.rules.hardware import Claims, claim_hardware
from gpuwhy.causes.rules.host_functions import with_host_functions
from gpuwhy.causes.rules.launch_queue import queue_edges
from gpuwhy.causes.rules.threads import thread_edges
from gpuwhy.causes.scheduling import Network, schedule
from gpuwhy.columns.arrays import Array, last_of_largest, mask_of, max_by, null_where, rows_where, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import CLOCK_SKEW_NS, LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.support.progress import stage
from gpuwhy.support.threads import in_parallel
from gpuwhy.trace.model import Trace

_EARLIEST = -(2**62)


@stage("Linking causes")
def build_graph(trace: Trace) -> Graph:
    """Build a trace's dependency graph. Where its clocks disagree, the graph has a mended copy of it."""
    program = join_records(trace)
    if mended := realigned(program):
        program = join_records(mended)
    return _build(with_host_functions(program))


def _build(program: Program) -> Graph:
    nodes = Nodes(len(program.calls), len(program.activities))
    operations = ordering.list_operations(program, nodes)
    polls = blocking.polling_loops(program)
    transfers = blocking.transfer_edges(program, nodes)
    waits, marker_edges = blocking.wait_edges(program, nodes, operations, polls, transfers)
    within_graphs, follows_a_node = graph_edges(program, nodes, operations)
    on_gpu = Edges.join(
        [
            _launch_edges(program, nodes, transfers, rows_where(~follows_a_node)),
            *ordering.default_stream_edges(program, operations),
            ordering.stream_edges(operations),
            *ordering.event_edges(program, nodes, operations),
            *within_graphs,
            *marker_edges,
        ]
    )
    time = _times(program, nodes, on_gpu)
    # A file can be wrong about a stream's flags, and threads can race to two streams.
    legacy = np.flatnonzero(on_gpu.kind == Edge.DEFAULT_STREAM)
    contradicted = legacy[time[on_gpu.source[legacy]] > time[on_gpu.target[legacy]] + CLOCK_SKEW_NS]
    on_gpu = on_gpu.rows(~mask_of(contradicted, len(on_gpu)))

    def on_the_host() -> tuple[Edges, list[Edges]]:
        call_starts, overridden = thread_edges(program, nodes)
        confirmed = blocking.confirmed_waits(program, nodes, waits, time, polls)
        return call_starts, [
            *confirmed,
            transfers,
            queue_edges(program, nodes, operations, time, transfers),
            overridden,
        ]

    (claims, late_starts), (call_starts, held_calls) = in_parallel(
        nodes.count, lambda: _late_starts(program, nodes, on_gpu, time), on_the_host
    )
    edges = Edges.join([on_gpu, *late_starts, *held_calls])
    timeline, inferred = _timeline(nodes, edges, time, call_starts, polls)
    return Graph(program, nodes, edges, operations, claims, timeline, inferred, polls)


def _late_starts(program: Program, nodes: Nodes, on_gpu: Edges, time: Array) -> tuple[Claims, list[Edges]]:
    """What else held activities up, where CUDA's rules do not explain their starts."""
    ready = _ready(nodes, on_gpu, time)
    events = unlinked.inferred_event_edges(program, nodes, ready)
    if len(events):
        ready = np.maximum(ready, _ready(nodes, events, time))
    claims = claim_hardware(program, ready)
    blocked = np.flatnonzero(claims.blocker != NULL)
    ready[blocked] = program.activities.start[blocked]
    default_stream = unlinked.inferred_default_stream_edges(program, nodes, ready)
    if len(default_stream):
        ready = np.maximum(ready, _ready(nodes, default_stream, time))
    return claims, [
        events,
        default_stream,
        unlinked.cooperative_launch_edges(program, nodes, ready),
        link(nodes.activity_end(claims.blocker[blocked]), nodes.activity_start(blocked), Edge.HARDWARE, inferred=True),
        _anchors(program, nodes, on_gpu),
    ]


def _timeline(nodes: Nodes, edges: Edges, time: Array, call_starts: Edges, polls: Array) -> tuple[Timeline, Array]:
    """And per node, whether the edge that held it is inferred."""
    previous, via = own_sources(nodes, call_starts, polls)
    inferred = np.zeros(nodes.count, bool)
    inferred[nodes.call_starts] = call_starts.inferred
    binding = edges.rows(binding_edges(nodes, edges, time, previous))
    target = binding.target.astype(np.intp)
    previous[target], via[target], inferred[target] = binding.source, binding.kind, binding.inferred
    return Timeline(time, previous, via), inferred


def _launch_edges(program: Program, nodes: Nodes, transfers: Edges, activities: Array) -> Edges:
    """Work starts around the return of its call, even a little before; that of a blocking copy, inside the call."""
    call = take(program.launcher, activities)
    blocks = take(mask_of(nodes.call_of(transfers.target), nodes.calls), call, False)
    source = np.where(blocks, nodes.call_start(call), nodes.call_end(call))
    return link(source, nodes.activity_start(activities), Edge.LAUNCH)


def _anchors(program: Program, nodes: Nodes, on_gpu: Edges) -> Edges:
    """An activity with no known cause hangs on the call before it, so that it moves with the program in a replay."""
    orphans = np.flatnonzero(~mask_of(on_gpu.target, nodes.count)[nodes.activity_starts])
    call = np.searchsorted(program.calls.start, program.activities.start[orphans], "right") - 1
    return link(nodes.call_start(call), nodes.activity_start(orphans), Edge.UNKNOWN, inferred=True)


def _times(program: Program, nodes: Nodes, on_gpu: Edges) -> Array:
    calls, activities = program.calls, program.activities
    markers = np.zeros(nodes.count - nodes.first_marker, np.int64)
    time = np.concatenate([calls.start, calls.end, activities.start, activities.end, markers])
    edges, first = on_gpu.rows(on_gpu.target >= nodes.first_marker), nodes.first_marker
    # Only markers move, so they are scheduled alone, with an edge from time 0 for each recorded source.
    is_timed, count = edges.source < first, nodes.count - first
    source = np.where(is_timed, count, edges.source - first)
    lag = take(time, np.where(is_timed, edges.source, NULL), 0)
    time[first:] = schedule(Network(count + 1, markers, source, edges.target - first, lag)).time[:-1]
    return time


def _expected(nodes: Nodes, edges: Edges, time: Array) -> Array:
    """Per edge: when its target would have happened if only this edge held it."""
    usual = np.where(np.arange(len(Edge)) == Edge.LAUNCH, LAUNCH_LATENCY_NS, STREAM_GAP_NS).astype(np.int32)
    starts_activity = (edges.target >= nodes.activity_starts.start) & (edges.target < nodes.first_marker)
    expected: Array = take(time, edges.source) + take(usual, edges.kind) * starts_activity
    launches = np.flatnonzero(starts_activity & (edges.kind == Edge.LAUNCH))
    expected[launches] = np.minimum(expected[launches], take(time, edges.target[launches]))
    return expected


def _ready(nodes: Nodes, edges: Edges, time: Array) -> Array:
    """Per activity: when these edges let it start."""
    ready = max_by(nodes.activity_of(edges.target), _expected(nodes, edges, time), nodes.activities + 1, 0)[:-1]
    return np.minimum(ready, time[nodes.activity_starts], out=ready)


def binding_edges(nodes: Nodes, edges: Edges, time: Array, own_source: Array) -> Array:
    """Per edge: it let its target go last. Of equals that is the node's own edge, or else the one listed last."""
    expected = _expected(nodes, edges, time)
    expected[edges.kind == Edge.HARDWARE] = -_EARLIEST
    is_later = (expected > take(time, take(own_source, edges.target), _EARLIEST)) & (edges.kind != Edge.THREAD)
    return mask_of(last_of_largest(null_where(~is_later, edges.target), expected, nodes.count), len(edges))
