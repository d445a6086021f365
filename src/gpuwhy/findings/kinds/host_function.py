"""Host functions hold their stream, even empty ones."""

import numpy as np

from gpuwhy.causes.categories import Category
from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import distinct
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.platforms.latencies import STREAM_GAP_NS
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import duration
from gpuwhy.trace.tables.activities import ActivityKind

_TEXT = "Record an event, and let another thread wait for it. To time kernels, read their times from this trace."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(_TEXT, "cudaLaunchHostFunc(stream, done, data);", "cudaEventRecord(event, stream);"),
    "cupy": Advice(_TEXT, "stream.launch_host_func(done, data)", "event = stream.record()"),
}


def detect(context: Context) -> Problem | None:
    graph, program, nodes = context.graph, context.program, context.graph.nodes
    functions = np.flatnonzero(context.scope.activities & (program.activities.kind == ActivityKind.HOST_FUNCTION))
    functions = functions[program.launcher[functions] != NULL]
    if not len(functions):
        return None
    calls = program.launcher[functions]
    starts = nodes.activity_start(np.arange(nodes.activities))
    resumed = starts[np.isin(graph.through_markers(starts)[0], nodes.activity_end(functions))]
    same_streams = np.flatnonzero(np.isin(program.call_stream, program.stream[functions]) & context.calls)

    def edit(plan: Plan) -> None:
        plan.set_durations(functions, 0)
        records = calls[~program.in_graph[functions]]
        plan.set_overheads(records, np.minimum(plan.overheads(records), plan.costs.launch_ns))
        plan.cap(plan.into(nodes.activity_start(functions)), 0)
        leaving = plan.into(resumed) | plan.out_of(nodes.activity_end(functions)) & ~plan.of_kind(Edge.WAIT)
        plan.cap(leaving, plan.scenario.pick(1, 1, 3) * STREAM_GAP_NS)  # an event in its place widens the gap
        plan.drop(plan.into(nodes.call_end(same_streams)) & plan.of_kind(Edge.QUEUE))

    path = context.scope.pooled_path
    on_path = path.category == Category.HOST_FUNCTION
    held = path.length[on_path].sum() / max(len(distinct(path.activity[on_path])), 1)
    inferred = functions.max() >= len(program.trace.activities)
    detail = (
        "inferred from the gaps"
        if inferred
        else f"it runs for {duration(program.activities.duration[functions].mean())}"
    )
    return Problem(
        title=f"Host functions hold up their stream ({context.often(len(functions), 'call')})",
        evidence=f"Each stops its stream for {duration(held)} ({detail}).",
        advice=_ADVICE,
        assumption="the stream's later work does not depend on what they do",
        calls=calls,
        worst=int(calls[np.argmax(program.activities.duration[functions])]),
        edit=edit,
    )
