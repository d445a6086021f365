"""What changed between two runs, and whether it is more than noise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.diff.side import KernelSide, Side, comparable_scopes, side_of, side_of_totals
from gpuwhy.answers.result import Result
from gpuwhy.answers.robust_statistics import noise_between
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import short_name
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.devices import Devices

# Two runs of one program differ by more than the repeats within either show. These are shares of each kind of time.
_GPU_NOISE, _COPY_NOISE, _HOST_NOISE, _STARTUP_NOISE = 0.01, 0.1, 0.15, 0.5
_KERNEL_NOISE, _KERNEL_NOISE_NS = 0.015, 100
_NOISE_BY_CATEGORY = {"kernel": _GPU_NOISE, "memset": _GPU_NOISE, "copy": _COPY_NOISE, "communication": _COPY_NOISE}
_NOISE_BY_CATEGORY |= {"startup": _STARTUP_NOISE, "tracing": 1}
_NEGLIGIBLE = 0.001
_CAUSE_SHARE = 0.2
_ABSENT = KernelSide("", 0, 0, 0, np.zeros(0))
Verdict = Literal["slower", "faster", "same"]


@dataclass(frozen=True)
class CategoryChange:
    name: str
    before_ns: int
    after_ns: int
    change_ns: int


@dataclass(frozen=True)
class KernelChange:
    """`critical_change_ns` is its share of the change in wall time, and the verdict is on its own GPU time."""

    name: str
    before_ns: int
    after_ns: int
    runs_before: float
    runs_after: float
    critical_change_ns: int
    verdict: Verdict


@dataclass(frozen=True)
class FindingChange:
    kind: str
    title: str
    state: Literal["came", "went", "stayed"]
    saving_before_ns: int
    saving_after_ns: int


@dataclass(frozen=True)
class ChangeCause:
    """A finding by its kind, a kernel by its name, or a category of the critical path."""

    subject: Literal["finding", "kernel", "category"]
    name: str
    ns: int


@dataclass(frozen=True)
class Diff(Result):
    """Times are means for one instance or step. The categories' changes add up to `change_ns`."""

    scope: Literal["range", "steps", "trace", "totals"]
    range: str | None
    instances: tuple[int, int]
    before_ns: int
    after_ns: int
    change_ns: int
    noise_ns: int
    verdict: Verdict
    causes: tuple[ChangeCause, ...]
    categories: tuple[CategoryChange, ...]
    kernels: tuple[KernelChange, ...]
    findings: tuple[FindingChange, ...]
    cautions: tuple[str, ...]

    def is_slower_by(self, share: float) -> bool:
        return self.verdict == "slower" and self.change_ns > share * self.before_ns


@stage("Comparing")
def diff(first: Analysis, second: Analysis, range_name: str | None = None) -> Diff:
    """Compares two traces of any formats. Where one is a log of totals, only kernel time is compared."""
    before, after = first.trace, second.trace
    if before.is_summary or after.is_summary:
        a, b = (side_of_totals(trace, range_name) for trace in (before, after))
        a, b = (Side(p.instances, {"kernel": sum(k.gpu_ns for k in p.kernels.values())}, p.kernels, {}) for p in (a, b))
        return _compare(
            "totals", range_name, a, b, ["A log has no timeline, so this compares the kernels' total time alone."]
        )
    scopes = comparable_scopes(first, second, range_name)
    exact = before.origin.tracer.name == after.origin.tracer.name or all(map(_has_mangled_names, (before, after)))
    a, b = side_of(first, scopes[0], exact), side_of(second, scopes[1], exact)
    return _compare(scopes[0].kind, scopes[0].name, a, b, _cautions(before, after, a, b))


def _has_mangled_names(trace: Trace) -> bool:
    return bool((trace.activities.mangled[trace.activities.kind == ActivityKind.KERNEL] != NULL).all())


def _cautions(before: Trace, after: Trace, a: Side, b: Side) -> list[str]:
    def gpus(trace: Trace) -> set[str]:
        used = trace[Devices].name[np.isin(trace[Devices].device, trace.activities.device)]
        return {trace.strings[name] for name in used if name != NULL}

    cautions = []
    if min(len(a.instances), len(b.instances)) < 2:
        cautions.append(
            "Nothing repeats alike in both, so the noise is a rule of thumb. Mark the step with an NVTX range."
        )
    if before.origin.tracer.name != after.origin.tracer.name:
        cautions.append("The tracers differ, and each slows the host by its own amount.")
    if gpus(before) and gpus(after) and gpus(before) != gpus(after):
        cautions.append(f"The GPUs differ: {', '.join(sorted(gpus(before)))} and {', '.join(sorted(gpus(after)))}.")
    if before.damage or after.damage:
        cautions.append("A trace is damaged; its report says how.")
    return cautions


def _verdict(change: float, noise: float) -> Verdict:
    return "same" if abs(change) <= noise else "slower" if change > 0 else "faster"


def _compare(
    scope: Literal["range", "steps", "trace", "totals"], name: str | None, a: Side, b: Side, cautions: list[str]
) -> Diff:
    rounded = {key: (round(a.path[key]), round(b.path[key])) for key in a.path}
    parts = [CategoryChange(key, old, new, new - old) for key, (old, new) in rounded.items() if old or new]
    before, after = sum(part.before_ns for part in parts), sum(part.after_ns for part in parts)
    # Only the time that both have can vary between them by chance.
    between_runs = sum(_NOISE_BY_CATEGORY.get(p.name, _HOST_NOISE) * min(p.before_ns, p.after_ns) for p in parts)
    noise = max(between_runs, noise_between(a.instances, b.instances) or 0)
    verdict = _verdict(after - before, noise)
    if len(a.instances) and verdict != _verdict(float(np.median(b.instances) - np.median(a.instances)), noise):
        verdict, noise = "same", max(noise, abs(after - before))  # a few outliers moved the mean
    kernels, findings = _kernel_changes(a, b, max(before, after)), _finding_changes(a, b)
    return Diff(
        scope=scope,
        range=name,
        instances=(max(len(a.instances), 1), max(len(b.instances), 1)),
        before_ns=before,
        after_ns=after,
        change_ns=after - before,
        noise_ns=round(noise),
        verdict=verdict,
        causes=() if verdict == "same" else _causes(after - before, parts, kernels, findings, scope == "totals"),
        categories=tuple(sorted(parts, key=lambda part: -abs(part.change_ns))),
        kernels=kernels,
        findings=findings,
        cautions=tuple(cautions),
    )


def _kernel_changes(a: Side, b: Side, wall: int) -> tuple[KernelChange, ...]:
    changes = []
    for key in dict.fromkeys([*a.kernels, *b.kernels]):
        old, new = a.kernels.get(key, _ABSENT), b.kernels.get(key, _ABSENT)
        usual = max(_KERNEL_NOISE * old.gpu_ns, _KERNEL_NOISE_NS * old.runs, _NEGLIGIBLE * wall)
        noise = max(usual, noise_between(old.samples, new.samples) or 0)
        verdict = _verdict(new.gpu_ns - old.gpu_ns, noise)
        if len(old.samples) and len(new.samples):
            typical = _verdict(float(np.median(new.samples) - np.median(old.samples)), noise)
            verdict = verdict if verdict == typical else "same"
        times = round(old.gpu_ns), round(new.gpu_ns)
        critical = round(new.critical_ns) - round(old.critical_ns)
        changes.append(KernelChange(old.name or new.name, *times, old.runs, new.runs, critical, verdict))
    return tuple(
        sorted(changes, key=lambda k: (k.verdict == "same", -abs(k.after_ns - k.before_ns), short_name(k.name)))
    )


def _finding_changes(a: Side, b: Side) -> tuple[FindingChange, ...]:
    changes = []
    for kind in dict.fromkeys([*a.findings, *b.findings]):
        old, new = a.findings.get(kind), b.findings.get(kind)
        savings = [max(f.saving_ns, f.saving_after_others_ns) // f.instances if f else 0 for f in (old, new)]
        state: Literal["came", "went", "stayed"] = "stayed" if old and new else "came" if new else "went"
        changes.append(FindingChange(kind, (b.findings.get(kind) or a.findings[kind]).title, state, *savings))
    return tuple(sorted(changes, key=lambda change: -abs(change.saving_after_ns - change.saving_before_ns)))


def _causes(
    change: int,
    parts: list[CategoryChange],
    kernels: tuple[KernelChange, ...],
    findings: tuple[FindingChange, ...],
    is_log: bool,
) -> tuple[ChangeCause, ...]:
    """Findings and kernels that moved the way that the run did; failing those, where the time moved."""
    sign, found = 1 if change > 0 else -1, []
    for finding in findings:
        found.append(ChangeCause("finding", finding.kind, sign * (finding.saving_after_ns - finding.saving_before_ns)))
    for kernel in (kernel for kernel in kernels if kernel.verdict != "same"):
        own = sign * (kernel.after_ns - kernel.before_ns)
        found.append(ChangeCause("kernel", kernel.name, own if is_log else min(own, sign * kernel.critical_change_ns)))
    least = _CAUSE_SHARE * abs(change)
    found = [cause for cause in found if cause.ns >= least] or [
        ChangeCause("category", part.name, sign * part.change_ns) for part in parts if sign * part.change_ns >= least
    ]
    found.sort(key=lambda cause: -cause.ns)
    return tuple(ChangeCause(cause.subject, cause.name, sign * min(cause.ns, abs(change))) for cause in found)
