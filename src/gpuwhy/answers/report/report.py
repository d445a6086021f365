"""Where the time went, and what to fix."""

import re
from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.bottleneck import Limit, limit_of
from gpuwhy.answers.common import Damage, NamedTime, activities_on, describe_damage
from gpuwhy.answers.report.communication import Communication, communication_in
from gpuwhy.answers.report.totals import ActivityTotal, CallTotal, Counts, activity_totals, call_totals, counts_of
from gpuwhy.answers.report.unfinished import UnfinishedWork, unfinished_in
from gpuwhy.answers.summary_log import SummaryReport, summary_report
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.categories import KERNEL_CATEGORIES
from gpuwhy.causes.path import by_category
from gpuwhy.causes.quality import damage_counts
from gpuwhy.causes.scope import annotation_counts, select
from gpuwhy.causes.steps import steady_state
from gpuwhy.columns.arrays import distinct, is_among, rows_where, take
from gpuwhy.findings.context import Context
from gpuwhy.findings.ranking import Finding, Ranking, problems_in, rank
from gpuwhy.replay.faster import faster_activities
from gpuwhy.replay.machine import machine_of
from gpuwhy.replay.predict import Replayer
from gpuwhy.support.progress import stage
from gpuwhy.support.threads import in_parallel
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.devices import Devices

_TOP_KERNELS = 3
_RANGES_NAMED = 10
_TENSOR_CORES_SINCE = 80  # for FP32 inputs, as TF32
_FP32_MATMUL = re.compile(r"(?!.*tf32)(?:.*sgemm|.*gemm.*f32f32_f32f32)")


@dataclass(frozen=True)
class SteadyState:
    """The repeats of the program's step, after warm-up."""

    steps: int
    wall_ns: int
    gpu_busy_ns: int
    critical_path: dict[str, int]


@dataclass(frozen=True)
class ScopeSummary:
    range: str | None
    instances: int
    steady_state: SteadyState | None
    ranges: dict[str, int]


@dataclass(frozen=True)
class KernelGain:
    """`most_saving_ns` is what the run would gain if the kernel took no time at all."""

    name: str
    gpu_ns: int
    most_saving_ns: int
    could_use_tensor_cores: bool


@dataclass(frozen=True)
class Report:
    """Times are totals over the scope. From `limit` to `kernel_gains` they cover its steady state, if any."""

    program: str
    tracer: str
    devices: tuple[str, ...]
    settings: dict[str, str]
    scope: ScopeSummary
    wall_ns: int
    gpu_busy_ns: int
    counts: Counts
    critical_path: dict[str, int]
    critical_kernels: tuple[NamedTime, ...]
    api_calls: tuple[CallTotal, ...]
    activities: tuple[ActivityTotal, ...]
    limit: Limit
    communication: Communication | None
    baseline_ns: int
    tracing_cost_source: str
    findings: tuple[Finding, ...]
    saving_together_ns: int
    kernel_gains: tuple[KernelGain, ...]
    unfinished: tuple[UnfinishedWork, ...]
    quality: tuple[Damage, ...]
    recording_advice: str | None = None


@stage("Analyzing")
def report(trace: Trace, *, range: str | None = None) -> Report | SummaryReport:
    """The verdict, the critical path and the findings, for the whole trace or the instances of a range."""
    if trace.is_summary:
        return summary_report(trace, range)
    return report_on(*contexts_of(trace, range))


def contexts_of(trace: Trace, range_name: str | None) -> tuple[Context, Context]:
    """That of the steady state if there is one, and that of the whole scope."""
    graph = build_graph(trace)
    whole = Context(select(graph, range_name), Replayer(graph, machine_of(graph.program)))
    steady, _ = in_parallel(
        graph.nodes.count, lambda: steady_state(graph) if range_name is None else None, whole.replayer.untraced
    )
    return Context(steady, whole.replayer) if steady else whole, whole


def report_on(context: Context, whole: Context) -> Report:
    graph, program, scope, replayer = whole.graph, whole.program, whole.scope, whole.replayer
    trace, devices = program.trace, distinct(take(program.activities.device, rows_where(scope.activities)))
    used = trace[Devices].rows(np.isin(trace[Devices].device, devices))

    def with_replays() -> tuple[tuple[KernelGain, ...], Ranking]:
        replayer.measure([scope, context.scope], [])
        gains = _kernel_gains(context, int(used.compute_capability.max(initial=0)) >= _TENSOR_CORES_SINCE)
        return gains, rank(context, whole, problems)

    def totals() -> tuple[tuple[CallTotal, ...], tuple[ActivityTotal, ...], dict[str, int]]:
        return call_totals(scope), activity_totals(scope), damage_counts(graph)

    with stage("Looking for problems"):
        problems, paths = in_parallel(
            graph.nodes.count,
            lambda: problems_in(context, whole),
            lambda: (scope.pooled_path, context.scope.pooled_path),
        )
    with stage("Predicting what each fix saves"):
        predicted, summed = in_parallel(graph.nodes.count, with_replays, totals)
    (path, of_steps), (gains, ranking), (calls, activities, damage) = paths, predicted, summed
    steps = SteadyState(len(context.scope), context.scope.wall_ns, context.scope.gpu_busy_ns, by_category(of_steps))
    ranges = dict(list(annotation_counts(graph).items())[:_RANGES_NAMED])
    has_cuda = len(program.calls) > 0 or len(program.activities) > 0
    return Report(
        program=trace.origin.program,
        tracer=trace.origin.tracer.name,
        recording_advice=None if has_cuda or scope.name is not None else trace.origin.tracer.advice_without_cuda,
        devices=tuple(trace.strings[name] if name >= 0 else "" for name in used.name),
        settings=dict(trace.origin.settings),
        scope=ScopeSummary(scope.name, len(scope), None if context is whole else steps, ranges),
        wall_ns=scope.wall_ns,
        gpu_busy_ns=scope.gpu_busy_ns,
        counts=counts_of(scope),
        critical_path=by_category(path),
        critical_kernels=activities_on(program, path, is_among(path.category, KERNEL_CATEGORIES)),
        api_calls=calls,
        activities=activities,
        limit=limit_of(program, of_steps),
        communication=communication_in(context.scope),
        baseline_ns=replayer.wall(context.scope, []),
        tracing_cost_source=replayer.machine.tracing_source,
        findings=ranking.findings,
        saving_together_ns=ranking.saving_together_ns,
        kernel_gains=gains,
        unfinished=unfinished_in(program),
        quality=describe_damage(damage),
    )


def _kernel_gains(context: Context, has_tensor_cores: bool) -> tuple[KernelGain, ...]:
    program, scope, wall = context.program, context.scope, context.replayer.wall
    gains = []
    for total in [total for total in activity_totals(scope) if total.kind == "kernel"][:_TOP_KERNELS]:
        rows = rows_where(scope.activities & (program.activities.name == program.strings.index(total.name)))
        saving = wall(scope, []) - wall(scope, [faster_activities(rows, np.inf)])
        fp32 = has_tensor_cores and _FP32_MATMUL.match(total.name) is not None
        gains.append(KernelGain(total.name, total.ns, max(saving, 0), fp32))
    return tuple(gains)
