"""API calls and GPU activities summed by name, with the waiting kept apart so that nothing counts twice."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import max_by, null_where, rows_where, sum_by, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.table import label_name
from gpuwhy.trace.tables.activities import KERNELS_AND_TRANSFERS, ActivityKind


@dataclass(frozen=True)
class Counts:
    api_calls: int
    kernels: int
    copies: int
    memsets: int


@dataclass(frozen=True)
class CallTotal:
    """total = waiting + transfer + overhead. The first two are time that the GPU's table has already."""

    name: str
    calls: int
    total_ns: int
    waiting_ns: int
    transfer_ns: int
    overhead_ns: int


@dataclass(frozen=True)
class ActivityTotal:
    name: str
    kind: str
    count: int
    ns: int
    inferred: bool


def counts_of(scope: Scope) -> Counts:
    kinds = scope.graph.program.activities.kind[scope.activities]
    kernels, copies, memsets = (int(np.count_nonzero(kinds == kind)) for kind in KERNELS_AND_TRANSFERS)
    return Counts(int(np.count_nonzero(scope.calls)), kernels, copies, memsets)


def call_totals(scope: Scope) -> tuple[CallTotal, ...]:
    """Longest first. A call made inside another is part of that one."""
    graph, program = scope.graph, scope.graph.program
    calls, size = program.calls, len(program.strings)
    name = null_where(~(scope.calls & program.is_outermost), calls.name)
    parts = (constant(1, len(calls)), graph.waiting, graph.transferring, graph.overhead)
    count, waiting, transfer, overhead = (sum_by(name, part, size + 1)[:size] for part in parts)
    sums = np.stack([count, waiting + transfer + overhead, waiting, transfer, overhead], axis=1)
    totals = (CallTotal(program.strings[index], *sums[index].tolist()) for index in np.flatnonzero(count))
    return tuple(sorted(totals, key=lambda total: -total.total_ns))


def activity_totals(scope: Scope) -> tuple[ActivityTotal, ...]:
    """Longest first."""
    program, rows = scope.graph.program, rows_where(scope.activities)
    name, size = take(program.activities.name, rows), len(program.strings)
    counts, times = np.bincount(name, minlength=size), sum_by(name, take(program.activities.duration, rows), size)
    last = max_by(name, rows, size)
    totals = (
        ActivityTotal(
            name=program.strings[index],
            kind=label_name(ActivityKind, program.activities.kind[last[index]]),
            count=int(counts[index]),
            ns=int(times[index]),
            inferred=bool(last[index] >= len(program.trace.activities)),
        )
        for index in np.flatnonzero(counts)
    )
    return tuple(sorted(totals, key=lambda total: -total.ns))
