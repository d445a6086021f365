"""The report on a log of totals."""

from dataclasses import dataclass, field, replace

from gpuwhy.answers.common import Damage, describe_damage
from gpuwhy.answers.invariants import checked
from gpuwhy.answers.managed_memory import ManagedMemory, logged_managed_memory
from gpuwhy.answers.report.totals import ActivityTotal
from gpuwhy.answers.result import Result
from gpuwhy.answers.summary_log.averages import (
    Averages,
    LoggedOperator,
    LoggedTable,
    averages_of,
    cut_name_damage,
    ranked_operators,
    totals_with_missing_work,
    with_missing_time,
)
from gpuwhy.answers.summary_log.conclusions import JudgedCall, judge_calls, judge_gpu, logged_work, notable_calls
from gpuwhy.answers.summary_log.cpu_time import judge_cpu
from gpuwhy.answers.summary_log.double_counts import double_counts
from gpuwhy.answers.summary_log.table_wording import cpu_sentence, double_count_sentence
from gpuwhy.answers.summary_log.wording import call_sentence, gpu_sentence
from gpuwhy.causes.log_estimates import run_names
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.totals import TotalKind, Totals


@dataclass(frozen=True)
class LoggedCall:
    """This is one function's total in a log. Its three parts are estimates, and None where the log cannot tell."""

    name: str
    calls: int
    total_ns: int
    waiting_ns: int | None
    transfer_ns: int | None
    startup_ns: int | None
    verdict: str


@dataclass(frozen=True)
class LoggedCounts:
    """These are the numbers of calls and of GPU activities in a log. One is None if the log has no table for it."""

    api_calls: int | None
    kernels: int | None
    copies: int | None
    memsets: int | None


@dataclass(frozen=True)
class LogScope:
    """A report on a log is about the run that `range` names, or all runs. `ranges` has those that could be chosen."""

    range: str | None
    instances: int
    ranges: dict[str, int]
    steady_state: None = None


@dataclass(frozen=True)
class SummaryReport(Result):
    """This is the report on a log of totals. Whatever needs a timeline is None.

    Only PyTorch's tables give `gpu_busy_ns`, in which streams that overlap add up, and the last three fields.
    """

    program: str
    tracer: str
    scope: LogScope
    counts: LoggedCounts
    api_calls: tuple[LoggedCall, ...]
    activities: tuple[ActivityTotal, ...]
    conclusions: tuple[str, ...]
    quality: tuple[Damage, ...]
    wall_ns: None = None
    gpu_busy_ns: int | None = None
    critical_path: None = None
    critical_kernels: None = None
    findings: None = None
    tracer_title: str = ""
    managed_memory: ManagedMemory | None = field(default=None, kw_only=True)
    counted_twice: tuple[str, ...] = field(default=(), kw_only=True)
    operators: tuple[LoggedOperator, ...] = field(default=(), kw_only=True)
    table: LoggedTable | None = field(default=None, kw_only=True)


@checked
def summary_report(trace: Trace, range_name: str | None) -> SummaryReport:
    """Report on one run of a log, or on all its runs added up."""
    totals = totals_with_missing_work(trace, range_name)
    averages = averages_of(trace, range_name)
    work = logged_work(trace, totals)
    calls = judge_calls(trace, totals, work)
    runs = run_names(trace)
    instances = len(runs) if runs and range_name is None else 1
    managed_memory = logged_managed_memory(trace, range_name)
    # A log that has GPU work and no calls lacks a table, even if its tracer can print every kind.
    is_complete = trace.origin.tracer.logs_every_kind and bool(calls or not (work.everything or managed_memory))
    cpu_ns = averages.table.self_cpu_ns if averages else None
    conclusions = (
        *map(call_sentence, notable_calls(calls, cpu_ns)),
        *map(cpu_sentence, judge_cpu(averages) if averages else ()),
        *map(gpu_sentence, judge_gpu(calls, work)),
    )
    report = SummaryReport(
        program=trace.origin.program,
        tracer=trace.origin.tracer.name,
        tracer_title=trace.origin.tracer.title,
        scope=LogScope(range_name, instances, dict.fromkeys(runs, 1)),
        counts=_counts(totals, is_complete),
        api_calls=tuple(map(_worded, calls)),
        activities=work.everything,
        conclusions=conclusions,
        managed_memory=managed_memory,
        quality=describe_damage(trace.damage),
    )
    return _with_averages(report, averages, totals) if averages else report


def _with_averages(report: SummaryReport, averages: Averages, totals: Totals) -> SummaryReport:
    """Add what only PyTorch's table has. A kind of which it shows no row has no count, unless no row is missing."""

    def count(kind: TotalKind, missing_ns: int | None) -> int | None:
        return int(totals.count[totals.kind == kind].sum()) or (0 if missing_ns == 0 else None)

    missing_gpu_ns = averages.table.missing_gpu_ns
    counts = LoggedCounts(
        api_calls=count(TotalKind.CALL, None),
        kernels=count(TotalKind.KERNEL, missing_gpu_ns),
        copies=count(TotalKind.COPY, missing_gpu_ns),
        memsets=count(TotalKind.MEMSET, missing_gpu_ns),
    )
    return replace(
        report,
        counts=counts,
        quality=with_missing_time(report.quality, averages) + cut_name_damage(averages),
        gpu_busy_ns=averages.gpu_ns,
        counted_twice=tuple(map(double_count_sentence, double_counts(averages))),
        operators=ranked_operators(averages),
        table=averages.table,
    )


def _worded(call: JudgedCall) -> LoggedCall:
    return LoggedCall(
        call.name, call.count, call.total_ns, call.waiting_ns, call.transfer_ns, call.startup_ns, call_sentence(call)
    )


def _counts(totals: Totals, is_complete: bool) -> LoggedCounts:
    """Count each kind that the log has a table for. nsys has several tables, of which a log may hold only some."""

    def count(kind: TotalKind, *in_its_table: TotalKind) -> int | None:
        is_known = is_complete or any(other in totals.kind for other in (kind, *in_its_table))
        return int(totals.count[totals.kind == kind].sum()) if is_known else None

    return LoggedCounts(
        api_calls=count(TotalKind.CALL),
        kernels=count(TotalKind.KERNEL),
        copies=count(TotalKind.COPY, TotalKind.MEMSET),
        memsets=count(TotalKind.MEMSET, TotalKind.COPY),
    )
