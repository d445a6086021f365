"""One side of a comparison: a trace's times for one instance or step, with the repeats that they come from."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis, Contexts
from gpuwhy.causes.categories import KERNEL_CATEGORIES
from gpuwhy.causes.log_estimates import merged, totals_in
from gpuwhy.causes.path import by_category
from gpuwhy.causes.scope import Scope, annotation_counts
from gpuwhy.columns.arrays import Array, is_among, sum_by
from gpuwhy.columns.types import NULL
from gpuwhy.findings.finding import Finding
from gpuwhy.platforms.names import bare_kernel
from gpuwhy.replay.predict import instance_times
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.totals import TotalKind


@dataclass(frozen=True)
class KernelSide:
    """Means for an instance, and `samples` of `gpu_ns`."""

    name: str
    runs: float
    gpu_ns: float
    critical_ns: float
    samples: Array


@dataclass(frozen=True)
class Side:
    """A log of totals has only `kernels`."""

    instances: Array
    path: dict[str, float]
    kernels: dict[str, KernelSide]
    findings: dict[str, Finding]


def comparable_scopes(first: Analysis, second: Analysis, range_name: str | None) -> tuple[Scope, Scope]:
    """The range given; else one that repeats in both; else the steps, if they are the same steps; else everything."""
    if range_name is None:
        range_name = _shared_range(first, second)
    if range_name is not None:
        return first.scope(range_name), second.scope(range_name)
    a, b = first.steps(), second.steps()
    wholes = first.scope(), second.scope()
    if a and b:
        # A step found in one trace can be several of the other's. Equal kernels or equal counts rule that out.
        same_kernels = _kernels(a) * len(b) == _kernels(b) * len(a)
        steps = [
            _kernels(whole) * len(part) / max(_kernels(part), 1) for whole, part in zip(wholes, (a, b), strict=True)
        ]
        if same_kernels or abs(steps[0] - steps[1]) < 1:
            return a, b
    return wholes


def _kernels(scope: Scope) -> int:
    return int((scope.activities & (scope.graph.program.activities.kind == ActivityKind.KERNEL)).sum())


def _shared_range(first: Analysis, second: Analysis) -> str | None:
    """One that holds most of the GPU's work in both."""
    ours, theirs = annotation_counts(first.graph), annotation_counts(second.graph)
    for name in [name for name, count in ours.items() if min(count, theirs.get(name, 0)) >= 2][:5]:
        if all(2 * one.scope(name).gpu_busy_ns >= one.scope().gpu_busy_ns for one in (first, second)):
            return name
    return None


def side_of(analysis: Analysis, scope: Scope, exact_names: bool) -> Side:
    graph, program, path, count = scope.graph, scope.graph.program, scope.pooled_path, len(scope)
    rows = np.flatnonzero(scope.activities & (program.activities.kind == ActivityKind.KERNEL))
    work, on_path = program.activities.rows(rows), is_among(path.category, KERNEL_CATEGORIES) & (path.activity != NULL)
    critical = sum_by(path.activity[on_path], path.length[on_path], len(program.activities))[rows]
    opened = np.sort(scope.opens.recorded)
    launched = np.where(
        program.launcher[rows] == NULL,
        work.start,
        program.calls.start[program.launcher[rows]] if len(program.calls) else 0,
    )
    instance = np.maximum(np.searchsorted(opened, launched, "right") - 1, 0)

    members: dict[str, list[Array]] = {}
    order = np.argsort(work.name, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(work.name[order])) + 1) if len(order) else ():
        name, mangled = program.strings[work.name[group[0]]], work.mangled[group[0]]
        members.setdefault(
            program.strings[mangled] if exact_names and mangled != NULL else _key(name, exact_names), []
        ).append(group)
    kernels = {}
    for key, groups in members.items():
        own = np.concatenate(groups)
        times, name = work.duration[own], program.strings[work.name[own[0]]]
        samples = sum_by(instance[own], times, count) if count > 1 else times * len(own)
        means = (len(own) / count, float(times.sum()) / count, float(critical[own].sum()) / count)
        kernels[key] = KernelSide(name if len(groups) == 1 else key, *means, samples)

    context = analysis.context(scope)
    ranking = analysis.ranking(Contexts(context, context))
    findings = {finding.kind: finding for finding in ranking.findings if not finding.is_minor}
    parts = {category: time / count for category, time in by_category(path).items()}
    return Side(instance_times(scope, graph.timeline), parts, kernels, findings)


def _key(name: str, exact_names: bool) -> str:
    """Each tool spells template arguments and parameters in its own way."""
    return name if exact_names else bare_kernel(name)


def side_of_totals(trace: Trace, range_name: str | None) -> Side:
    if trace.is_summary:
        totals = totals_in(trace, range_name)
        totals = merged(totals.rows(totals.kind == TotalKind.KERNEL))
        names, counts, times = totals.name, totals.count, totals.total
    else:
        work = trace.activities.rows(trace.activities.kind == ActivityKind.KERNEL)
        names, group, counts = np.unique(work.name, return_inverse=True, return_counts=True)
        times = sum_by(group, work.duration, len(names))
    kernels: dict[str, KernelSide] = {}
    for name, count, time in zip(names.tolist(), counts.tolist(), times.tolist(), strict=True):
        key = _key(trace.strings[name], exact_names=False)
        old = kernels.get(key, KernelSide(key, 0, 0, 0, np.zeros(0)))
        kernels[key] = KernelSide(key, old.runs + count, old.gpu_ns + time, 0, old.samples)
    return Side(np.zeros(0), {}, kernels, {})
