"""Builds the graph: first what CUDA's rules give, then what the timestamps add, then each node's binding edge."""

from weakref import WeakKeyDictionary

import numpy as np

from gpuwhy import _core
from gpuwhy.causes import blocking, ordering, unlinked
from gpuwhy.causes.clocks import realigned
from gpuwhy.causes.cuda_graphs import graph_edges
from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.hardware import CAPACITY, claim_hardware
from gpuwhy.causes.host_functions import with_host_functions
from gpuwhy.causes.launch_queue import queue_edges
from gpuwhy.causes.limits import CLOCK_SKEW_NS, LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.causes.program import Program, join_records
from gpuwhy.causes.threads import thread_edges
from gpuwhy.trace.arrays import NULL, Array, mask_of, max_by, take
from gpuwhy.trace.model import Trace

_EARLIEST = -(2**62)
_graphs: "WeakKeyDictionary[Trace, Graph]" = WeakKeyDictionary()


def graph_of(trace: Trace) -> Graph:
    """Built once for each trace."""
    if trace not in _graphs:
        # The graph gets a twin of the trace: a reference to the key would keep the entry alive for ever.
        program = join_records(Trace(**vars(trace)))
        if mended := realigned(program):
            program = join_records(mended)
        _graphs[trace] = _build(with_host_functions(program))
    return _graphs[trace]


def _build(program: Program) -> Graph:
    nodes = Nodes(len(program.calls), len(program.activities))
    operations = ordering.list_operations(program, nodes)
    polls = blocking.polling_loops(program)
    transfers = blocking.transfer_edges(program, nodes)
    waits, marker_edges = blocking.wait_edges(program, nodes, operations, polls, transfers)
    within_graphs, follows_a_node = graph_edges(program, nodes, operations)
    on_gpu = Edges.join(
        [
            _launch_edges(program, nodes, transfers, np.flatnonzero(~follows_a_node)),
            *ordering.default_stream_edges(program, operations),
            ordering.stream_edges(operations),
            *ordering.event_edges(program, nodes, operations),
            *within_graphs,
            *marker_edges,
        ]
    )
    time = _times(program, nodes, on_gpu)
    # A file can be wrong about a stream's flags, and threads can race to two streams.
    contradicted = time[on_gpu.source] > time[on_gpu.target] + CLOCK_SKEW_NS
    on_gpu = on_gpu.rows(~(contradicted & (on_gpu.kind == Edge.DEFAULT_STREAM)))

    ready = _ready(nodes, on_gpu, time)
    events = unlinked.inferred_event_edges(program, nodes, ready)
    ready = np.maximum(ready, _ready(nodes, events, time))
    claims = claim_hardware(program, ready)
    activities = np.arange(nodes.activities)
    ready = np.where(claims.blocker == NULL, ready, program.activities.start)
    default_stream = unlinked.inferred_default_stream_edges(program, nodes, ready)
    ready = np.maximum(ready, _ready(nodes, default_stream, time))
    edges = Edges.join(
        [
            on_gpu,
            events,
            default_stream,
            unlinked.cooperative_launch_edges(program, nodes, ready),
            link(nodes.activity_end(claims.blocker), nodes.activity_start(activities), Edge.HARDWARE, inferred=True),
            _anchors(program, nodes, on_gpu),
            link(nodes.activity_start(activities), nodes.activity_end(activities), Edge.RUN),
            *blocking.confirmed_waits(program, nodes, waits, time, polls),
            transfers,
            queue_edges(program, nodes, operations, time, transfers),
            _call_edges(nodes, polls),
            *thread_edges(program, nodes),
        ]
    )
    return Graph(program, nodes, edges, operations, claims, time, binding_edges(nodes, edges, time), polls)


def _launch_edges(program: Program, nodes: Nodes, transfers: Edges, activities: Array) -> Edges:
    """Work starts around the return of its call, even a little before; that of a blocking copy, inside the call."""
    call = program.launcher[activities]
    blocks = take(mask_of(nodes.call_of(transfers.target), nodes.calls), call, False)
    source = np.where(blocks, nodes.call_start(call), nodes.call_end(call))
    return link(source, nodes.activity_start(activities), Edge.LAUNCH)


def _call_edges(nodes: Nodes, poll_ended_by: Array) -> Edges:
    """A polling loop is one wait, from the start of its first query to the end of its last."""
    calls = np.arange(nodes.calls)
    begun_by, polls = calls.copy(), np.flatnonzero(poll_ended_by != NULL)[::-1]
    begun_by[poll_ended_by[polls]] = polls
    return link(nodes.call_start(begun_by), nodes.call_end(calls), Edge.CALL)


def _anchors(program: Program, nodes: Nodes, on_gpu: Edges) -> Edges:
    """An activity with no known cause hangs on the call before it, so that it moves with the program in a replay."""
    orphans = np.flatnonzero(~mask_of(on_gpu.target, nodes.count)[nodes.activity_starts])
    call = np.searchsorted(program.calls.start, program.activities.start[orphans], "right") - 1
    return link(nodes.call_start(call), nodes.activity_start(orphans), Edge.UNKNOWN, inferred=True)


def _times(program: Program, nodes: Nodes, on_gpu: Edges) -> Array:
    calls, activities = program.calls, program.activities
    markers = np.zeros(nodes.count - nodes.first_marker, np.int64)
    recorded = np.concatenate([calls.start, calls.end, activities.start, activities.end, markers])
    edges = on_gpu.rows(on_gpu.target >= nodes.first_marker)
    no_lag, none = np.zeros(len(edges), np.int64), np.zeros(0, np.int32)
    return _core.reschedule(recorded, edges.source, edges.target, no_lag, none, none, none, no_lag[:0], CAPACITY)[0]


def _expected(nodes: Nodes, edges: Edges, time: Array) -> Array:
    """Per edge: when its target would have happened if only this edge held it."""
    since = time[edges.source]
    starts_activity = nodes.activity_of(edges.target) != NULL
    after_launch = np.minimum(since + LAUNCH_LATENCY_NS, time[edges.target])
    return np.where(starts_activity, np.where(edges.kind == Edge.LAUNCH, after_launch, since + STREAM_GAP_NS), since)


def _ready(nodes: Nodes, edges: Edges, time: Array) -> Array:
    """Per activity: when these edges let it start."""
    ready = max_by(edges.target, _expected(nodes, edges, time), nodes.count, 0)[nodes.activity_starts]
    return np.minimum(ready, time[nodes.activity_starts])


def binding_edges(nodes: Nodes, edges: Edges, time: Array) -> Array:
    """The edge that let go last. Of equals, the one listed last."""
    expected = np.where(edges.kind == Edge.HARDWARE, -_EARLIEST, _expected(nodes, edges, time))
    latest = np.flatnonzero(expected == max_by(edges.target, expected, nodes.count, _EARLIEST)[edges.target])
    return max_by(edges.target[latest], latest, nodes.count).astype(np.int32)
