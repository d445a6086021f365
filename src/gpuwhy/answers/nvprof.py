"""The content of nvprof's tables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.records import Operation, labelled, launch_rows, operations, spread
from gpuwhy.answers.stats.naming import MEMORY_KINDS, logged_operation
from gpuwhy.causes.categories import Category
from gpuwhy.causes.log_estimates import merged
from gpuwhy.columns.arrays import Array, group_ids, is_among, sum_by, take
from gpuwhy.columns.intervals import rows_between
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import plain_function
from gpuwhy.trace.tables.activities import KERNELS_AND_TRANSFERS, MIGRATIONS, Activities, ActivityKind
from gpuwhy.trace.tables.ranges import RangeKind
from gpuwhy.trace.tables.totals import TotalKind, Totals


@dataclass(frozen=True)
class SummaryRow:
    name: str
    total: int
    count: int
    least: int
    most: int


@dataclass(frozen=True)
class RangeSummary:
    thread: int
    domain: str | None
    own: SummaryRow
    gpu_work: list[SummaryRow]
    calls: list[SummaryRow]


@dataclass(frozen=True)
class Dependency:
    name: str
    critical_ns: int
    waiting_ns: int


def _operation_name(operation: Operation) -> str:
    return "[CUDA memset]" if operation.is_memset else f"[CUDA memcpy {'to'.join(operation.ends) or 'Unknown'}]"


class NvprofTables:
    """One process, without what nvprof does not count as GPU activity."""

    def __init__(self, analysis: Analysis, demangle: bool) -> None:
        self._analysis = analysis
        trace = analysis.trace
        work = trace.activities
        counted = is_among(work.kind, KERNELS_AND_TRANSFERS) & ~is_among(work.direction, MIGRATIONS)
        self.trace, self._demangle = trace.with_tables(work.rows(counted)), demangle
        self.functions = [plain_function(text) for text in trace.strings]
        self.labels, self.label_of = self._labels(self.trace.activities)

    def _labels(self, work: Activities) -> tuple[list[str], Array]:
        group, found = operations(work)
        kernel = work.name if self._demangle else np.where(work.mangled == NULL, work.name, work.mangled)
        strings = self.trace.strings
        labels = [*(text.replace("const*", "const *") for text in strings), *map(_operation_name, found)]
        return labels, np.where(np.isin(work.kind, MEMORY_KINDS), len(strings) + group, kernel)

    def gpu_summary(self) -> list[SummaryRow]:
        if self.trace.is_summary:
            return self._logged(is_call=False)
        return _summed(self.labels, self.label_of, self.trace.activities.duration)

    def api_summary(self) -> list[SummaryRow]:
        if self.trace.is_summary:
            return self._logged(is_call=True)
        return _summed(self.functions, self.trace.calls.name, self.trace.calls.duration)

    def _logged(self, is_call: bool) -> list[SummaryRow]:
        totals, rows = merged(self.trace[Totals]), []
        for row in np.flatnonzero((totals.kind == TotalKind.CALL) == is_call):
            name = (self.functions if is_call else self.trace.strings)[totals.name[row]]
            if totals.kind[row] in (TotalKind.COPY, TotalKind.MEMSET):
                name = _operation_name(logged_operation(name))
            numbers = (totals.total, totals.count, totals.shortest, totals.longest)
            rows.append(SummaryRow(name, *(max(int(column[row]), 0) for column in numbers)))
        return rows

    def range_summaries(self) -> Iterator[RangeSummary]:
        """By thread, domain and name. A range has the GPU work that its thread launched during it, and those calls."""
        trace, launch = self.trace, launch_rows(self.trace)
        ranges, launched = trace.ranges.rows(trace.ranges.kind == RangeKind.ANNOTATION), np.flatnonzero(launch != NULL)
        calls = trace.calls.rows(launch[launched])
        order, first, stop = rows_between((calls.thread,), calls.start, (ranges.thread,), ranges.start, ranges.end)
        family, durations = group_ids(ranges.thread, ranges.domain, ranges.name), trace.activities.duration
        families = (
            np.split(np.argsort(family, kind="stable"), np.cumsum(np.bincount(family))[:-1]) if len(ranges) else []
        )

        def heading(members: Array) -> tuple[int, str, str]:
            row = members[0]
            domain = "" if ranges.domain[row] == NULL else trace.strings[ranges.domain[row]]
            return int(ranges.thread[row]), domain, trace.strings[ranges.name[row]]

        for members in sorted(families, key=heading):
            thread, domain, name = heading(members)
            work = np.unique(np.concatenate([launched[order[first[row] : stop[row]]] for row in members]))
            own = trace.calls.rows(np.unique(launch[work]))
            (summary,) = _summed([name], 0 * members, ranges.duration[members])
            gpu_work = _summed(self.labels, self.label_of[work], durations[work])
            yield RangeSummary(
                thread, domain or None, summary, gpu_work, _summed(self.functions, own.name, own.duration)
            )

    def dependencies(self) -> list[Dependency]:
        """The critical path by name. Host code and latency are <Other>."""
        graph = self._analysis.graph
        program, path = graph.program, self._analysis.scope().recorded_path
        work_labels, label_of = self._labels(program.activities)
        label_of = np.where(program.activities.kind == ActivityKind.HOST_FUNCTION, NULL, label_of)
        labels, functions_from = [*work_labels, *self.functions, "<Other>"], len(work_labels)
        in_call = np.where(
            np.isin(path.category, (Category.API, Category.STARTUP)), graph.nodes.call_of(path.node), NULL
        )
        label = np.where(
            in_call == NULL, take(label_of, path.activity), functions_from + take(program.calls.name, in_call)
        )
        every = [
            np.where(label == NULL, len(labels) - 1, label),
            functions_from + program.calls.name,
            label_of[label_of != NULL],
        ]
        group, names = labelled(labels, np.concatenate(every))
        critical = sum_by(group[: len(label)], path.length, len(names))
        waiting = sum_by(
            group[len(label) : len(label) + len(program.calls)], graph.waiting + graph.transferring, len(names)
        )
        rows = map(Dependency, names, critical.tolist(), waiting.tolist())
        return sorted(rows, key=lambda row: (-row.critical_ns, -row.waiting_ns))


def _summed(labels: list[str], rows: Array, durations: Array) -> list[SummaryRow]:
    group, names = labelled(labels, rows)
    times = spread(group, durations, len(names))
    columns = (column.tolist() for column in (times.total, times.count, times.least, times.most))
    return sorted(map(SummaryRow, names, *columns), key=lambda row: -row.total)
