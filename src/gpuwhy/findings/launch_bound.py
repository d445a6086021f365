"""Kernels that are shorter than their launches."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS
from gpuwhy.findings.case import Advice, Case, Dialect, Problem
from gpuwhy.findings.dispatch import program_work
from gpuwhy.findings.location import example_source
from gpuwhy.replay.plan import Lean, Plan
from gpuwhy.trace.arrays import NULL, Array, mask_of, median, order_by, run_starts, sum_by
from gpuwhy.trace.roles import Role
from gpuwhy.trace.schema import ActivityKind
from gpuwhy.trace.units import duration, percent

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


def _graphs(case: Case, lean: Lean) -> tuple[Array, Array]:
    """The calls that graphs would replace, by thread, and the graph of each. A wait or real host work ends one."""
    program = case.program
    asynchronous = program.has_role(Role.LAUNCH, Role.MEMSET, Role.ASYNC_COPY) & ~case.graph.blocks_on_copy
    fits = case.calls & (asynchronous | program.has_role(Role.OTHER, Role.EVENT_RECORD, Role.STREAM_WAIT))
    order = np.flatnonzero(program.is_outermost & ~program.is_passive)
    order = order[order_by(program.thread[order])]
    graph = np.cumsum(run_starts(program.thread[order], fits[order]) | (program_work(case, lean)[order] > 0)) - 1
    size = np.bincount(graph, fits[order] & (program.own_activity[order] != NULL))
    keep = size[graph] >= _SMALLEST_GRAPH
    return order[keep], graph[keep]


def _capture(case: Case, plan: Plan) -> None:
    program, nodes, costs = case.program, case.graph.nodes, plan.costs
    calls, graph = _graphs(case, plan.lean)
    launches = program.own_activity[calls] != NULL
    first_launch = calls[launches][run_starts(graph[launches])]
    plan.set_host_gaps(calls, np.minimum(plan.host_gaps(calls), program_work(case, plan.lean)[calls]))
    plan.remove_calls(calls)
    plan.set_overheads(first_launch, costs.graph_launch_ns)
    plan.set_overheads(calls, plan.overheads(calls) + case.graph.startup[calls])

    work = program.own_activity[calls[launches]]
    into_work = plan.into(nodes.activity_start(work))
    plan.cap(into_work & plan.of_kind(Edge.LAUNCH), LAUNCH_LATENCY_NS)
    between = into_work & plan.of_kind(Edge.STREAM, Edge.EVENT) & (plan.lag > 0)
    # A traced kernel's own length is uncertain by about as much as the gap between two nodes.
    plan.lag[between] = costs.graph_gap_ns + plan.lean.pick(-100, 0, 400)


def detect(case: Case) -> Problem | None:
    graph, program = case.graph, case.program
    calls, _ = _graphs(case, Lean.LIKELY)
    is_launch = program.own_activity[calls] != NULL
    launches = calls[is_launch]
    if not len(launches):
        return None
    work = program.own_activity[launches]
    host_time = (graph.host_gap - program_work(case) + graph.overhead)[calls]
    cost = sum_by(np.cumsum(is_launch) - is_launch, host_time, len(launches) + 1)[:-1]
    starved = (graph.timeline.via[graph.nodes.activity_start(work)] == Edge.LAUNCH) & (
        program.activities.duration[work] < cost
    )
    kernels = mask_of(work, len(program.activities)) & (program.activities.kind == ActivityKind.KERNEL)
    return Problem(
        title=f"Kernels are shorter than their launches ({case.often(len(launches), 'launch', 'launches')})",
        evidence=f"A typical kernel runs {duration(median(program.activities.duration[kernels]))} and takes the host "
        f"{duration(median(cost))} to launch; the GPU was waiting for {percent(starved.sum(), len(launches))} of them.",
        advice=_ADVICE,
        assumption="shapes and addresses repeat, and the short gaps between launches are dispatch",
        calls=launches,
        worst=int(launches[np.argmax(cost * starved)]),
        edit=lambda plan: _capture(case, plan),
        where=example_source(case, launches),
        is_plausible=bool(starved.mean() >= _STARVED_SHARE),
    )
