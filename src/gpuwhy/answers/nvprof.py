"""The content of nvprof's tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.group_statistics import Labelled, spread
from gpuwhy.answers.memory_operations import MemoryOperation, labelled_activities, logged_operation
from gpuwhy.answers.records import launch_rows
from gpuwhy.causes.categories import Category
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.log_estimates import merged
from gpuwhy.causes.path import CausalPath
from gpuwhy.columns.arrays import all_rows, group_ids, is_among, split_by, sum_by, take
from gpuwhy.columns.intervals import rows_between
from gpuwhy.columns.types import NULL, Ids, Rows, Times
from gpuwhy.platforms.names import plain_function
from gpuwhy.trace.tables.activities import KERNELS_AND_TRANSFERS, MIGRATIONS, Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.ranges import RangeKind, Ranges
from gpuwhy.trace.tables.totals import TotalKind, Totals

_CALL_CATEGORIES = (Category.API, Category.STARTUP)


@dataclass(frozen=True)
class SummaryRow:
    """This sums up the records of one name. `total`, `least` and `most` are in nanoseconds."""

    name: str
    total: int
    count: int
    least: int
    most: int


@dataclass(frozen=True)
class RangeSummary:
    """This sums up a thread's ranges of one name, the GPU work launched during them, and the calls that launched it."""

    thread: int
    domain: str | None
    own: SummaryRow
    gpu_work: list[SummaryRow]
    calls: list[SummaryRow]


@dataclass(frozen=True)
class Dependency:
    """This is the time that the records of one name are on the critical path, and the time that they are blocked."""

    name: str
    critical_ns: int
    waiting_ns: int


class _RangeFamily(NamedTuple):
    """`members` are the ranges that have this thread, domain and name."""

    thread: int
    domain: str
    name: str
    members: Rows


class NvprofTables:
    """These are nvprof's tables for one process. `trace` lacks what nvprof does not count as GPU activity."""

    def __init__(self, analysis: Analysis, demangle: bool) -> None:
        self._analysis = analysis
        self._demangle = demangle
        work = analysis.trace.activities
        is_counted = is_among(work.kind, KERNELS_AND_TRANSFERS) & ~is_among(work.direction, MIGRATIONS)
        self.trace = analysis.trace.with_tables(work.rows(is_counted))
        self.functions = [plain_function(text) for text in self.trace.strings]
        self.labels, self.label_of = self._labelled(self.trace.activities)

    def _labelled(self, work: Activities) -> Labelled:
        names = work.name if self._demangle else np.where(work.mangled == NULL, work.name, work.mangled)
        strings = [text.replace("const*", "const *") for text in self.trace.strings]
        return labelled_activities(work, strings, names, _operation_name)

    def gpu_summary(self) -> list[SummaryRow]:
        if self.trace.is_summary:
            totals = merged(self.trace[Totals])
            return self._logged(totals.rows(totals.kind != TotalKind.CALL))
        return _summed(Labelled(self.labels, self.label_of), self.trace.activities.duration)

    def api_summary(self) -> list[SummaryRow]:
        if self.trace.is_summary:
            totals = merged(self.trace[Totals])
            return self._logged(totals.rows(totals.kind == TotalKind.CALL))
        return self._summed_calls(self.trace.calls)

    def _summed_calls(self, calls: Calls) -> list[SummaryRow]:
        return _summed(Labelled(self.functions, calls.name), calls.duration)

    def _logged(self, totals: Totals) -> list[SummaryRow]:
        """Return a row for each of a log's totals, with 0 for a figure that the log lacks."""
        names = map(self._logged_name, totals.kind.tolist(), totals.name.tolist())
        columns = (totals.total, totals.count, totals.shortest, totals.longest)
        return list(map(SummaryRow, names, *(np.maximum(column, 0).tolist() for column in columns)))

    def _logged_name(self, kind: int, name: int) -> str:
        if kind == TotalKind.CALL:
            return self.functions[name]
        if kind in (TotalKind.COPY, TotalKind.MEMSET):
            return _operation_name(logged_operation(kind, self.trace.strings[name]))
        return self.trace.strings[name]

    def range_summaries(self) -> Iterator[RangeSummary]:
        """Sum up the annotations by thread, domain and name, in that order."""
        trace = self.trace
        ranges = trace.ranges.rows(trace.ranges.kind == RangeKind.ANNOTATION)
        range_times = ranges.duration
        work_times = trace.activities.duration
        launch = launch_rows(trace)
        launched = np.flatnonzero(launch != NULL)
        calls = trace.calls.rows(launch[launched])
        order, first, stop = rows_between((calls.thread,), calls.start, (ranges.thread,), ranges.start, ranges.end)
        for thread, domain, name, members in _range_families(ranges, trace.strings):
            work = np.unique(np.concatenate([launched[order[first[row] : stop[row]]] for row in members]))
            (own,) = _summed(Labelled([name], np.zeros_like(members)), range_times[members])
            yield RangeSummary(
                thread=thread,
                domain=domain or None,
                own=own,
                gpu_work=_summed(Labelled(self.labels, self.label_of[work]), work_times[work]),
                calls=self._summed_calls(trace.calls.rows(np.unique(launch[work]))),
            )

    def dependencies(self) -> list[Dependency]:
        """Sum up the critical path by name, longest first. Host code and latency are <Other>."""
        graph = self._analysis.graph
        program = graph.program
        path = self._analysis.scope().recorded_path
        work = self._labelled(program.activities)
        labels = [*work.labels, *self.functions, "<Other>"]
        of_activity = np.where(program.activities.kind == ActivityKind.HOST_FUNCTION, NULL, work.ids)
        of_call = len(work.labels) + program.calls.name
        of_stretch = _stretch_labels(graph, path, of_activity, of_call, other=len(labels) - 1)

        # Each function and activity gets a row, even if it is never on the path.
        every_label = np.concatenate([of_stretch, of_call, of_activity[of_activity != NULL]])
        names, group = Labelled(labels, every_label).grouped()
        stretch_group, call_group, _ = np.split(group, np.cumsum([len(of_stretch), len(of_call)]))
        critical = sum_by(stretch_group, path.length, len(names))
        waiting = sum_by(call_group, graph.waiting + graph.transferring, len(names))
        rows = map(Dependency, names, critical.tolist(), waiting.tolist())
        return sorted(rows, key=lambda row: (-row.critical_ns, -row.waiting_ns))


def _operation_name(operation: MemoryOperation) -> str:
    return "[CUDA memset]" if operation.is_memset else f"[CUDA memcpy {'to'.join(operation.ends) or 'Unknown'}]"


def _summed(labelled: Labelled, durations: Times) -> list[SummaryRow]:
    """Return a row for each label, longest first."""
    names, group = labelled.grouped()
    times = spread(group, durations, len(names))
    columns = (column.tolist() for column in (times.total, times.count, times.least, times.most))
    return sorted(map(SummaryRow, names, *columns), key=lambda row: -row.total)


def _range_families(ranges: Ranges, strings: tuple[str, ...]) -> list[_RangeFamily]:
    if not len(ranges):
        return []
    families = []
    for members in split_by(group_ids(ranges.thread, ranges.domain, ranges.name), all_rows(len(ranges))):
        row = members[0]
        domain = "" if ranges.domain[row] == NULL else strings[ranges.domain[row]]
        families.append(_RangeFamily(int(ranges.thread[row]), domain, strings[ranges.name[row]], members))
    return sorted(families, key=lambda family: (family.thread, family.domain, family.name))


def _stretch_labels(graph: Graph, path: CausalPath, of_activity: Ids, of_call: Ids, other: int) -> Ids:
    """Return for each stretch of the path the label of its call, or of its activity, or else `other`."""
    call = np.where(is_among(path.category, _CALL_CATEGORIES), graph.nodes.call_of(path.node), NULL)
    label = np.where(call == NULL, take(of_activity, path.activity), take(of_call, call))
    return np.where(label == NULL, other, label)
