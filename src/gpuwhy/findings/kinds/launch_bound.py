"""Kernels that are shorter than their launches."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import BLOCKING, Edge
from gpuwhy.columns.arrays import median, rows_where, run_starts, scattered, take
from gpuwhy.columns.types import Mask, Rows, Times
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.findings.dispatch import program_work
from gpuwhy.findings.kind import Kind, Problem
from gpuwhy.findings.place import example_place
from gpuwhy.findings.wording import Facts, Repeats, Wording
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import duration, percent
from gpuwhy.trace.tables.activities import ActivityKind

# Fewer launches in a row than this are not worth a graph. This is a judgement: by the default costs, a graph's launch
# takes a little longer than two plain ones. On an H100 it took less than one, 3.5 µs against 4.9 µs.
_SMALLEST_GRAPH: Threshold[int] = 3
# The GPU must have been waiting for this share of the launches. This is a judgement: with fewer, the host is mostly
# ahead, and a graph would gain little. On an H200 it waited for over 99% in two programs that a graph sped up sixfold
# or more.
_AWAITED_SHARE: Threshold[float] = 0.25
# This is added to the gap between two nodes in the fast, likely and slow scenarios. It is a judgement, from the
# 0.1 to 0.25 µs that tracing added to a tiny kernel on an H100, which is as much as the gap itself or more.
_GAP_DOUBT_NS: Threshold[tuple[float, float, float]] = (-100.0, 0.0, 400.0)
# These calls give the GPU no work, and a graph can take their place.
_INCIDENTAL = (Role.OTHER, Role.EVENT_RECORD, Role.STREAM_WAIT, Role.POOL_ALLOCATE, Role.POOL_FREE)


@dataclass(frozen=True)
class LaunchBoundFacts(Facts):
    """Graphs would replace the `launches`, among which are asynchronous copies and memsets.

    The GPU was waiting for the `awaited_launches`, whose work then took less time than launching it had.
    `typical_launch_ns` includes the dispatch before the call.
    """

    launches: int
    awaited_launches: int
    typical_kernel_ns: int
    typical_launch_ns: int

    def wording(self, repeats: Repeats) -> Wording:
        return Wording(
            title=f"Kernels are shorter than their launches ({repeats.often(self.launches, 'launch', 'launches')})",
            evidence=f"A typical kernel runs {duration(self.typical_kernel_ns)} and takes the host "
            f"{duration(self.typical_launch_ns)} to launch; the GPU was waiting for "
            f"{percent(self.awaited_launches, self.launches)} of them.",
            assumption="shapes and addresses repeat, and the short gaps between launches are dispatch",
        )


def _graphs(context: Context, scenario: Scenario) -> tuple[Mask, Rows]:
    """Return the calls that graphs would replace, and each graph's first launch. A wait or host work ends a graph."""
    return _graphs_by_scenario(context)[scenario]


@cached_per_context
def _graphs_by_scenario(context: Context) -> dict[Scenario, tuple[Mask, Rows]]:
    program = context.program
    is_asynchronous = program.has_role(Role.LAUNCH, Role.MEMSET, Role.ASYNC_COPY) & ~context.graph.blocks_on_copy
    has_waited = context.graph.timeline.via[context.graph.nodes.call_ends] == Edge.WAIT
    is_incidental = program.has_role(*_INCIDENTAL) & ~has_waited
    fits = context.calls & (is_asynchronous | is_incidental)
    # What follows works on each thread's calls in turn, which it cuts into stretches that all fit or all do not.
    order = program.active_calls
    opens_stretch = run_starts(take(program.thread, order), take(fits, order))
    launches = np.flatnonzero(take(fits & program.gives_work, order))

    def graphs_in(scenario: Scenario) -> tuple[Mask, Rows]:
        follows_work = take(program_work(context, scenario) > 0, order)
        bounds = np.concatenate([np.flatnonzero(opens_stretch | follows_work), [len(order)]])
        launches_before = np.searchsorted(launches, bounds)
        is_graph = np.diff(launches_before) >= _SMALLEST_GRAPH
        captured = scattered(np.repeat(is_graph, np.diff(bounds)), order, len(fits), False)
        return captured, order[launches[launches_before[:-1][is_graph]]]

    return {scenario: graphs_in(scenario) for scenario in Scenario}


def _capture(context: Context, plan: Plan) -> None:
    """Replace launches by graphs, which leave only start-up, the program's own work and one launch for each graph."""
    nodes = context.graph.nodes
    startup = context.graph.startup
    own_work = program_work(context, plan.scenario)
    captured, first_launches = _graphs(context, plan.scenario)
    is_replaced = np.zeros(nodes.count, bool)
    is_replaced[nodes.call_ends] = captured
    is_replaced[nodes.activity_starts] = take(captured, context.program.launcher, False)
    into_replaced = take(is_replaced, plan.edges.target)

    plan.change_host_gaps(captured, lambda calls, gaps: np.minimum(gaps, own_work[calls]))
    plan.drop(into_replaced & plan.of_kind(*BLOCKING))
    plan.change_overheads(captured, lambda calls, _: startup[calls])
    plan.set_overheads(first_launches, plan.costs.graph_launch_ns + startup[first_launches])
    plan.cap(into_replaced & plan.of_kind(Edge.LAUNCH), LAUNCH_LATENCY_NS)
    gap = plan.costs.graph_gap_ns + plan.scenario.pick(*_GAP_DOUBT_NS)
    plan.set_delays(into_replaced & plan.of_kind(Edge.STREAM, Edge.EVENT), gap)


def _launch_costs(context: Context, calls: Rows, launch_places: Rows) -> Times:
    """Return for each launch among these calls the host's time since the launch before, less the program's own work."""
    host_time = context.graph.host_gap + context.graph.overhead
    host_time -= program_work(context)
    return np.diff(np.cumsum(take(host_time, calls))[launch_places], prepend=0)


def detect(context: Context) -> Problem | None:
    graph = context.graph
    program = context.program
    captured, _ = _graphs(context, Scenario.LIKELY)
    calls = take(program.active_calls, rows_where(take(captured, program.active_calls)))
    launch_places = np.flatnonzero(take(program.gives_work, calls))
    if not len(launch_places):
        return None
    launches = take(calls, launch_places)
    cost = _launch_costs(context, calls, launch_places)
    work = take(program.own_activity, launches)
    length = take(program.activities.duration, work)
    was_awaited = (take(graph.timeline.via[graph.nodes.activity_starts], work) == Edge.LAUNCH) & (length < cost)
    is_kernel = take(program.activities.kind, work) == ActivityKind.KERNEL
    facts = LaunchBoundFacts(
        launches=len(launches),
        awaited_launches=int(was_awaited.sum()),
        typical_kernel_ns=median(length[is_kernel]),
        typical_launch_ns=median(cost),
    )
    return Problem(
        facts=facts,
        calls=launches,
        worst=int(launches[np.argmax(cost * was_awaited)]),
        edit=lambda plan: _capture(context, plan),
        is_plausible=bool(was_awaited.mean() >= _AWAITED_SHARE),
        locate=example_place,
    )


KIND = Kind(name="launch-bound", facts=LaunchBoundFacts, detect=detect)
