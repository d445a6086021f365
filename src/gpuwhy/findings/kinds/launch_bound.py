"""Kernels that are shorter than their launches."""

import numpy as np

from gpuwhy.causes.edges import BLOCKING, Edge
from gpuwhy.columns.arrays import Array, median, rows_where, run_starts, scattered, take
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.findings.dispatch import program_work
from gpuwhy.findings.location import example_source
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.support.units import duration, percent
from gpuwhy.trace.tables.activities import ActivityKind

_SMALLEST_GRAPH = 3
_STARVED_SHARE = 0.25
_TEXT = "Capture the step in a CUDA graph once, and launch that."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        f"{_TEXT} Or fuse the kernels.",
        "for (...) step(stream);",
        "/* cudaStreamBeginCapture, step, EndCapture, Instantiate */ for (...) cudaGraphLaunch(graph, stream);",
    ),
    "torch": Advice(
        "Run the step as a CUDA graph, with torch.compile or torch.cuda.graph.",
        "y = model(x)",
        'model = torch.compile(model, mode="reduce-overhead"); y = model(x)',
    ),
    "cupy": Advice(
        f"{_TEXT} Or fuse the kernels with cupy.fuse.",
        "step()",
        "stream.begin_capture(); step(); graph = stream.end_capture(); graph.launch()",
    ),
}


def _graphs(context: Context, scenario: Scenario) -> tuple[Array, Array]:
    """Per call: a graph would replace it. And each graph's first launch. A wait or real host work ends a graph."""
    program = context.program
    asynchronous = program.has_role(Role.LAUNCH, Role.MEMSET, Role.ASYNC_COPY) & ~context.graph.blocks_on_copy
    fits = context.calls & (asynchronous | program.has_role(Role.OTHER, Role.EVENT_RECORD, Role.STREAM_WAIT))
    order = program.active_calls
    opens = run_starts(take(program.thread, order), take(fits, order)) | take(
        program_work(context, scenario) > 0, order
    )
    bounds = np.append(np.flatnonzero(opens), len(order))
    launches = np.flatnonzero(take(fits & program.gives_work, order))
    launched = np.searchsorted(launches, bounds)
    is_graph = np.diff(launched) >= _SMALLEST_GRAPH
    captured = scattered(np.repeat(is_graph, np.diff(bounds)), order, len(fits), False)
    return captured, order[launches[launched[:-1][is_graph]]]


def _capture(context: Context, plan: Plan) -> None:
    program, nodes, costs = context.program, context.graph.nodes, plan.costs
    captured, first_launch = _graphs(context, plan.scenario)
    own_work, startup = program_work(context, plan.scenario), context.graph.startup
    plan.change_host_gaps(captured, lambda calls, gaps: np.minimum(gaps, own_work[calls]))
    is_replaced = np.zeros(nodes.count, bool)
    is_replaced[nodes.call_ends] = captured
    is_replaced[nodes.activity_starts] = take(captured, program.launcher, False)
    into_replaced = take(is_replaced, plan.edges.target)
    plan.drop(into_replaced & plan.of_kind(*BLOCKING))
    plan.change_overheads(captured, lambda calls, _: startup[calls])
    plan.set_overheads(first_launch, costs.graph_launch_ns + startup[first_launch])

    plan.cap(into_replaced & plan.of_kind(Edge.LAUNCH), LAUNCH_LATENCY_NS)
    between = into_replaced & plan.of_kind(Edge.STREAM, Edge.EVENT)
    # A traced kernel's own length is uncertain by about as much as the gap between two nodes.
    plan.set_delays(between, costs.graph_gap_ns + plan.scenario.pick(-100, 0, 400))


def detect(context: Context) -> Problem | None:
    graph, program = context.graph, context.program
    calls = take(program.active_calls, rows_where(take(_graphs(context, Scenario.LIKELY)[0], program.active_calls)))
    places = np.flatnonzero(take(program.gives_work, calls))
    if not len(places):
        return None
    launches = take(calls, places)
    work = take(program.own_activity, launches)
    host_time = graph.host_gap + graph.overhead
    host_time -= program_work(context)
    cost = np.diff(np.cumsum(take(host_time, calls))[places], prepend=0)
    length = take(program.activities.duration, work)
    starved = (take(graph.timeline.via[graph.nodes.activity_starts], work) == Edge.LAUNCH) & (length < cost)
    kernels = take(program.activities.kind, work) == ActivityKind.KERNEL
    return Problem(
        title=f"Kernels are shorter than their launches ({context.often(len(launches), 'launch', 'launches')})",
        evidence=f"A typical kernel runs {duration(median(length[kernels]))} and takes the host "
        f"{duration(median(cost))} to launch; the GPU was waiting for {percent(starved.sum(), len(launches))} of them.",
        advice=_ADVICE,
        assumption="shapes and addresses repeat, and the short gaps between launches are dispatch",
        calls=launches,
        worst=int(launches[np.argmax(cost * starved)]),
        edit=lambda plan: _capture(context, plan),
        where=example_source(context, launches),
        is_plausible=bool(starved.mean() >= _STARVED_SHARE),
    )
