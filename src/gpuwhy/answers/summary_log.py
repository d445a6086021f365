"""What a summary log can answer."""

from dataclasses import dataclass
from typing import Literal

from gpuwhy.answers.common import Damage, NamedTime, describe_damage
from gpuwhy.answers.report.totals import ActivityTotal
from gpuwhy.answers.result import Result
from gpuwhy.causes.log_estimates import CallEstimate, estimate_calls, merged, run_names, totals_in
from gpuwhy.causes.lookup import suggestion
from gpuwhy.columns.table import label_name
from gpuwhy.platforms.names import bare_kernel, plain_function, short_name, without_signature
from gpuwhy.platforms.roles import Role, role_of
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.units import counted, duration, listed, percent
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.totals import TotalKind, Totals

_NOTABLE = 0.05
_NEARLY_ALL = 0.9
_MANY_LAUNCHES = 100


@dataclass(frozen=True)
class LoggedCall:
    """`waiting_ns`, `transfer_ns` and `startup_ns` are estimates, and None where the log cannot tell."""

    name: str
    calls: int
    total_ns: int
    waiting_ns: int | None
    transfer_ns: int | None
    startup_ns: int | None
    verdict: str


@dataclass(frozen=True)
class LoggedCounts:
    api_calls: int | None
    kernels: int | None
    copies: int | None
    memsets: int | None


@dataclass(frozen=True)
class LogScope:
    range: str | None
    instances: int
    ranges: dict[str, int]
    steady_state: None = None


@dataclass(frozen=True)
class SummaryReport(Result):
    """The report on a log of totals. What needs a timeline is None."""

    program: str
    tracer: str
    scope: LogScope
    counts: LoggedCounts
    api_calls: tuple[LoggedCall, ...]
    activities: tuple[ActivityTotal, ...]
    conclusions: tuple[str, ...]
    quality: tuple[Damage, ...]
    wall_ns: None = None
    gpu_busy_ns: None = None
    critical_path: None = None
    critical_kernels: None = None
    findings: None = None
    tracer_title: str = ""


@dataclass(frozen=True)
class SummaryExplanation(Result):
    """One function, kernel or kind of copy in a log of totals. Its parts are estimates."""

    subject: Literal["summary"]
    name: str
    calls: int
    total_ns: int
    waiting_ns: int | None
    own_ns: int | None
    gpu_ns: int | None
    waited_for: tuple[NamedTime, ...] | None
    verdict: str


def summary_report(trace: Trace, range_name: str | None) -> SummaryReport:
    totals, runs = totals_in(trace, range_name), run_names(trace)
    rows, estimates = merged(totals), estimate_calls(trace, totals)
    work = _activities(trace, rows)
    logged = rows.rows(rows.kind == TotalKind.CALL)
    calls = tuple(
        _call(name, count, total, estimates[name], work)
        for name, count, total in zip(
            (trace.strings[name] for name in logged.name), logged.count.tolist(), logged.total.tolist(), strict=True
        )
    )
    api_time = sum(call.total_ns for call in calls)
    notable = [call for call in calls if call.total_ns >= _NOTABLE * api_time and call.verdict]
    return SummaryReport(
        program=trace.origin.program,
        tracer=trace.origin.tracer.name,
        tracer_title=trace.origin.tracer.title,
        scope=LogScope(range_name, len(runs) if runs and range_name is None else 1, dict.fromkeys(runs, 1)),
        counts=_counts(rows, is_complete=trace.origin.tracer.logs_every_kind and (len(logged) > 0 or not work)),
        api_calls=calls,
        activities=work,
        conclusions=(*(call.verdict for call in notable), *_about_the_gpu(calls, work)),
        quality=describe_damage(trace.damage),
    )


def _activities(trace: Trace, rows: Totals) -> tuple[ActivityTotal, ...]:
    work = rows.rows(rows.kind != TotalKind.CALL)
    return tuple(
        ActivityTotal(trace.strings[name], label_name(TotalKind, kind), int(count), int(total), False)
        for name, kind, count, total in zip(work.name, work.kind, work.count, work.total, strict=True)
    )


def _counts(rows: Totals, is_complete: bool) -> LoggedCounts:
    """nsys prints a table for each kind, and a log may hold only some. nvprof prints all kinds in one."""

    def count(kind: TotalKind, *same_table: TotalKind) -> int | None:
        is_known = is_complete or any(other in rows.kind for other in (kind, *same_table))
        return int(rows.count[rows.kind == kind].sum()) if is_known else None

    copy, memset = TotalKind.COPY, TotalKind.MEMSET
    return LoggedCounts(count(TotalKind.CALL), count(TotalKind.KERNEL), count(copy, memset), count(memset, copy))


def _kernels_took(work: tuple[ActivityTotal, ...], waiting: int) -> str:
    kernels = [total for total in work if total.kind == "kernel"]
    if not kernels or sum(total.ns for total in kernels) < _NEARLY_ALL * waiting:
        return f"the GPU's work took {duration(sum(total.ns for total in work))}"
    subject = f"the kernel {short_name(kernels[0].name, 40)}" if len(kernels) == 1 else "the kernels"
    return f"{subject} took {duration(sum(total.ns for total in kernels))}"


def _call(name: str, count: int, total: int, estimate: CallEstimate, work: tuple[ActivityTotal, ...]) -> LoggedCall:
    subject = f"{plain_function(name)}'s {duration(total)}"
    transfer, waiting, startup = estimate.transfer_ns, estimate.waiting_ns, estimate.startup_ns
    copies = f"its copies took {duration(transfer)}"
    if estimate.doubt == "no_gpu_rows":
        verdict = f"{subject} can include waiting for the GPU, whose work this log leaves out."
        return LoggedCall(name, count, total, None, None, startup, verdict)
    if estimate.doubt == "startup":
        verdict = f"{subject} is mostly one call, which created the CUDA context or waited for the GPU"
        return LoggedCall(name, count, total, None, transfer, None, verdict + f"; {copies}" * bool(transfer) + ".")
    if 2 * startup > total:
        verdict = (
            f"{subject} is probably start-up: {duration(startup)} of it is one long call in a run, as when CUDA starts."
        )
    elif waiting >= _NEARLY_ALL * total > 0:
        evidence = ", and ".join([copies] * bool(transfer) + [_kernels_took(work, waiting)] * bool(work))
        verdict = f"{subject} is nearly all waiting{': ' if evidence else ' for the GPU'}{evidence}."
    elif transfer >= _NEARLY_ALL * total > 0:
        verdict = f"{subject} is nearly all its own copies, which the GPU's table counts too."
    elif 4 * (transfer + waiting + startup) > total:
        parts = {"its own copies": transfer, "waiting for the GPU": waiting, "start-up": startup}
        parts["the calls' own cost"] = max(total - sum(parts.values()), 0)
        named = [f"{duration(time)} of {what}" for what, time in parts.items() if time >= _NOTABLE * total]
        verdict = f"{subject} is about {listed(named)}."
    else:
        verdict = ""
    return LoggedCall(name, count, total, waiting, transfer, startup, verdict)


def _about_the_gpu(calls: tuple[LoggedCall, ...], work: tuple[ActivityTotal, ...]) -> list[str]:
    def sums(kind: str) -> tuple[int, int]:
        return sum(t.count for t in work if t.kind == kind), sum(t.ns for t in work if t.kind == kind)

    (kernels, kernel_time), (_, copy_time), said = sums("kernel"), sums("copy"), []
    if copy_time > kernel_time > 0:
        said.append(f"Copies take {duration(copy_time)} and kernels {duration(kernel_time)}, so start with the copies.")
    elif kernel_time and len(work) > 1:
        top = next(total for total in work if total.kind == "kernel")
        said.append(
            f"{short_name(top.name)} has {percent(top.ns, sum(t.ns for t in work))} of the GPU time in this log."
        )
    launches = [call for call in calls if role_of(call.name) == Role.LAUNCH]
    count, time = sum(call.calls for call in launches), sum(call.total_ns - (call.startup_ns or 0) for call in launches)
    if count >= _MANY_LAUNCHES and kernels and time / count > kernel_time / kernels:
        said.append(
            f"A launch takes {duration(time / count)} on average and a kernel {duration(kernel_time / kernels)}, "
            "so a CUDA graph or fused kernels may help."
        )
    return said


def explain_summary(trace: Trace, name: str, range_name: str | None) -> SummaryExplanation:
    report = summary_report(trace, range_name)
    for call in report.api_calls:
        if plain_function(call.name).lower() == plain_function(name).lower():
            kernels = [total for total in report.activities if total.kind == "kernel"]
            # With several kernels, the log cannot tell which a call waited for.
            waited_for = (
                (NamedTime(kernels[0].name, call.waiting_ns),) if call.waiting_ns and len(kernels) == 1 else None
            )
            own = None if call.waiting_ns is None else call.total_ns - call.waiting_ns
            verdict = call.verdict or "Nothing in this log suggests that it waited for the GPU."
            parts = (call.calls, call.total_ns, call.waiting_ns, own, call.transfer_ns or None)
            return SummaryExplanation("summary", plain_function(call.name), *parts, waited_for, verdict)
    exact = [t for t in report.activities if name in (t.name, without_signature(t.name), bare_kernel(t.name))]
    if matches := exact or [t for t in report.activities if name and name.lower().rstrip("…") in t.name.lower()]:
        count, time = sum(total.count for total in matches), sum(total.ns for total in matches)
        share = percent(time, sum(total.ns for total in report.activities))
        verdict = f"That is time on the GPU, {share} of all in this log. Why it started when it did needs a full trace."
        label = matches[0].name if len(matches) == 1 else counted(len(matches), "matching name")
        return SummaryExplanation("summary", label, count, time, None, None, time, None, verdict)
    names = [plain_function(call.name) for call in report.api_calls] + [bare_kernel(t.name) for t in report.activities]
    raise GpuwhyError(f"No call, kernel or copy in this log matches '{name}'. {suggestion(name, names)}")


def require_timeline(trace: Trace, question: str) -> None:
    if trace.is_summary:
        raise GpuwhyError(f"{question} needs a timeline, and this log has only totals. Record one with `gpuwhy run`.")


def require_copy_times(trace: Trace) -> None:
    """The log's averages can at least be put into an ideal pipeline."""
    if not trace.is_summary or len(trace.activities):
        return
    work = _activities(trace, merged(trace[Totals]))
    uploads, kernels = ([t for t in work if t.name == "memcpy HtoD"], [t for t in work if t.kind == "kernel"])
    if not uploads or not kernels:
        require_timeline(trace, "Overlap")
    copy, kernel = (duration(rows[0].ns / max(rows[0].count, 1)).replace(" ", "") for rows in (uploads, kernels))
    raise GpuwhyError(
        "Overlap needs a timeline, and this log has only totals. For what its average upload and top kernel allow, "
        f"run `gpuwhy overlap --copy {copy} --kernel {kernel}`.".replace("µ", "u")
    )
