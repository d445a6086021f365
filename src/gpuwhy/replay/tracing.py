"""Takes the tracer's own cost out of a plan."""

import re

import numpy as np

from gpuwhy.causes.graph import Graph
from gpuwhy.replay.plan import Plan
from gpuwhy.trace.arrays import NULL, Array, find, first_at_or_after, order_by, run_starts, sum_by, take
from gpuwhy.trace.costs import Costs
from gpuwhy.trace.roles import SUBMITS
from gpuwhy.trace.schema import ActivityKind, RangeKind

# The costs are typical ones, so they may take no more than this of any one call, gap or kernel.
_MOST_OF_HOST_TIME = 0.6
_MOST_OF_A_KERNEL = 0.25
# A loop that watches the clock lasts as long with the tracer as without.
_CLOCK = re.compile(r"<built-in function (perf_counter|monotonic|time)(_ns)?>")


def cost_between_calls(graph: Graph, costs: Costs) -> Array:
    """Per call: what tracing added to the host code before it."""
    program, calls, ranges = graph.program, graph.program.calls, graph.program.trace.ranges
    # Calls that the tracer intercepted and left out still use up correlation ids.
    order = order_by(calls.process, calls.correlation)
    skipped = np.zeros(len(calls))
    skipped[order[1:]] = np.maximum(np.diff(calls.correlation[order]) - 1, 0)
    skipped[order[run_starts(calls.process[order])]] = 0
    cost = (skipped + ~program.has_role(*SUBMITS)) * costs.tracing_call_ns

    thread = take(program.thread, find((calls.process, calls.thread), (ranges.process, ranges.thread)))
    following = first_at_or_after(program.thread, calls.start, thread, ranges.start)
    # What a thread recorded while it was not the one holding things up cost the program nothing.
    counts = (following != NULL) & (ranges.start >= take(calls.start - graph.host_gap, following))
    clocks = [index for index, name in enumerate(program.strings) if _CLOCK.fullmatch(name)]
    counts &= ~np.isin(ranges.name, clocks)
    each = np.where(ranges.kind == RangeKind.PYTHON_FRAME, costs.tracing_frame_ns, costs.tracing_operator_ns)
    counts &= (ranges.kind != RangeKind.ANNOTATION) | (program.trace.origin.tracer == "torch")
    cost += sum_by(following[counts], each[counts], len(calls))
    total: Array = cost
    return total


def untraced_share(gaps: Array, between_calls: Array) -> Array:
    share: Array = 1 - np.minimum(between_calls / np.maximum(gaps, 1), _MOST_OF_HOST_TIME)
    return share


def remove_tracing(plan: Plan, between_calls: Array) -> None:
    graph, costs, program = plan.graph, plan.costs, plan.graph.program
    scale = plan.lean.pick(1.5, 1.0, 0.3)
    calls = np.flatnonzero(program.is_outermost)

    gaps = np.maximum(plan.host_gaps(calls) - graph.tracing[graph.nodes.call_starts][calls], 0)
    plan.set_host_gaps(calls, gaps - np.minimum(scale * between_calls[calls], _MOST_OF_HOST_TIME * gaps))

    own = np.maximum(plan.overheads(calls) - graph.tracing[graph.nodes.call_ends][calls], 0)
    submits = program.has_role(*SUBMITS)[calls]
    own = own - np.minimum(scale * costs.tracing_launch_ns * submits, _MOST_OF_HOST_TIME * own)
    graph_nodes = np.bincount(program.launcher[program.in_graph], minlength=len(program.calls))[calls]
    per_node = scale * costs.tracing_graph_node_ns * graph_nodes
    plan.set_overheads(calls, np.maximum(own - per_node, np.minimum(own, costs.graph_launch_ns)))

    kernels = np.flatnonzero(program.activities.kind == ActivityKind.KERNEL)
    length = plan.durations(kernels)
    plan.set_durations(kernels, length - np.minimum(scale * costs.tracing_kernel_ns, _MOST_OF_A_KERNEL * length))
