"""Takes the tracer's own cost out of a plan."""

import re

import numpy as np

from gpuwhy.causes.graph import Graph
from gpuwhy.columns.arrays import Array, first_at_or_after, order_by, rows_where, run_starts, scattered, sum_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.costs import Costs
from gpuwhy.platforms.roles import SUBMITS
from gpuwhy.replay.plan import Plan
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.ranges import RangeKind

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
    correlation = take(calls.correlation, order)
    intercepted = np.zeros(len(calls), np.int32)
    np.subtract(correlation[1:], correlation[:-1], out=intercepted[1:], casting="unsafe")
    intercepted = np.maximum(intercepted - 1, 0) * ~run_starts(take(calls.process, order))
    cost = (scattered(intercepted, order, len(order)) + ~program.has_role(*SUBMITS)).astype(np.float32)
    cost *= costs.tracing_call_ns

    thread = program.thread_of(ranges)
    following = first_at_or_after(program.thread, calls.start, thread, ranges.start)
    # What a thread recorded while it was not the one holding things up cost the program nothing.
    counts = (following != NULL) & (ranges.start >= take(calls.start, following) - take(graph.host_gap, following))
    clocks = [index for index, name in enumerate(program.strings) if _CLOCK.fullmatch(name)]
    counts &= ~np.isin(ranges.name, clocks)
    each = np.where(ranges.kind == RangeKind.PYTHON_FRAME, costs.tracing_frame_ns, costs.tracing_operator_ns)
    counts &= (ranges.kind != RangeKind.ANNOTATION) | program.trace.origin.tracer.annotations_are_costly
    if counts.any():
        cost += sum_by(following[counts], each[counts].astype(np.int64), len(calls))
    total: Array = cost
    return total


def untraced_share(gaps: Array, between_calls: Array) -> Array:
    share: Array = 1 - np.minimum(between_calls / np.maximum(gaps, 1), _MOST_OF_HOST_TIME)
    return share


def remove_tracing(plan: Plan, between_calls: Array) -> None:
    graph, costs, program = plan.graph, plan.costs, plan.graph.program
    scale, submits = plan.scenario.pick(1.5, 1.0, 0.3), program.has_role(*SUBMITS)

    def shorter_gaps(calls: slice, gaps: Array) -> Array:
        gaps = np.maximum(gaps - graph.tracing_before[calls], 0)
        return _less(gaps, scale * between_calls[calls], _MOST_OF_HOST_TIME)

    def shorter_calls(calls: slice, own: Array) -> Array:
        own = np.maximum(own - graph.tracing_within[calls], 0)
        return _less(own, scale * costs.tracing_launch_ns * submits[calls], _MOST_OF_HOST_TIME)

    plan.change_host_gaps(program.is_outermost, shorter_gaps)
    plan.change_overheads(program.is_outermost, shorter_calls)
    launches, graph_nodes = np.unique(program.launcher[program.in_graph], return_counts=True)
    if len(launches):
        own, per_node = plan.overheads(launches), scale * costs.tracing_graph_node_ns * graph_nodes
        plan.set_overheads(launches, np.maximum(own - per_node, np.minimum(own, costs.graph_launch_ns)))

    kernels = rows_where(program.activities.kind == ActivityKind.KERNEL)
    plan.set_durations(kernels, _less(plan.durations(kernels), scale * costs.tracing_kernel_ns, _MOST_OF_A_KERNEL))


def _less(times: Array, cost: Array | float, most: float) -> Array:
    left: Array = times - np.minimum(cost, most * times)
    return left
