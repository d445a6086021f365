"""Sorts the tables and messages of a log into runs, and makes one trace of them."""

import re
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from gpuwhy.columns.arrays import find, group_ids, max_by, min_by, sum_by, take
from gpuwhy.columns.types import NULL, Ids, Integers, Mask
from gpuwhy.platforms.software import with_command
from gpuwhy.readers.cut_names import shared_cut_names
from gpuwhy.readers.logs.headers import OTHER
from gpuwhy.readers.logs.numbers import TableNumbers, read_numbers
from gpuwhy.readers.logs.omissions import lacks_rows, lines_without_names
from gpuwhy.readers.logs.subjects import subjects_of
from gpuwhy.readers.logs.tables import LogTable, LostRow
from gpuwhy.readers.logs.timeline import add_timeline
from gpuwhy.readers.managed.log import ManagedLog
from gpuwhy.readers.managed.tallies import ManagedLine
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.totals import TotalKind, Totals
from gpuwhy.trace.tracers import NSYS, NVPROF

_INVALID_RECORDS = re.compile(r"Warning: (?:Found )?(\d{1,18}) (?:invalid records|records have invalid)")
_TRACE_COLUMNS = {"start", "duration", "name"}
_SUMMARY_COLUMNS = {"total", "count", "name"}
# A table is read if it has one of these sets. The last two are those of cuda_kern_exec_sum and cuda_kern_exec_trace.
_NEEDED_COLUMNS = (_TRACE_COLUMNS, _SUMMARY_COLUMNS, {"kernel_average", "count", "name"}, {"kernel_duration", "name"})
_MIGRATION_COLUMN = OTHER + "Avg Size"  # Only nvprof's summary of managed memory has this.
_LAUNCH_SHAPE_COLUMN = OTHER + "GridXYZ"  # Only nsys's summary of kernels by their launch shape has this.
# Waits differ by a microsecond or two, so starts that are printed more coarsely cannot show what caused what.
_EXACT_NS = 100
_LONGEST_NS = 2**62


class _ReportKey(NamedTuple):
    """Two tables with the same key are the same report, which a tool prints once for each run."""

    needed_columns: frozenset[str]
    has_types: bool
    is_by_launch_shape: bool
    kinds: frozenset[int]


def _report_key(table: LogTable, needed: set[str], kind: Ids) -> _ReportKey:
    # One report lists copies and memsets, and a run need not have both.
    kinds = frozenset(np.where(kind == TotalKind.MEMSET, TotalKind.COPY, kind).tolist()) - {NULL}
    return _ReportKey(frozenset(needed), "type" in table.columns, _LAUNCH_SHAPE_COLUMN in table.columns, kinds)


def _rounded(values: list[Decimal | None]) -> Integers:
    return np.array([NULL if value is None else round(value) for value in values], np.int64)


def _whole_columns(numbers: TableNumbers) -> dict[str, Integers]:
    """Round a table's numbers, and give the reports on launches the columns that the others have."""
    values = dict(numbers.values)
    if "kernel_duration" in values:
        values["duration"] = values["kernel_duration"]
    if "kernel_average" in values and "count" in values:
        pairs = zip(values["kernel_average"], values["count"], strict=True)
        values["total"] = [Decimal(min((average or 0) * (count or 0), _LONGEST_NS)) for average, count in pairs]
    return {column: _rounded(cells) for column, cells in values.items()}


def _totals(run: int, kind: int, columns: dict[str, Integers], rows: Mask) -> Totals:
    """Add up these rows of a table by name. A row of a trace counts once, with its duration for each of the times."""
    duration = columns.get("duration", np.full(len(rows), NULL))
    count = columns.get("count", np.ones(len(rows), np.int64))
    name = columns["name"][rows]
    group = group_ids(name)
    size = len(np.unique(name))
    return Totals.of(
        run=run,
        kind=kind,
        name=max_by(group, name, size),
        count=sum_by(group, count[rows], size),
        total=sum_by(group, columns.get("total", duration)[rows], size),
        shortest=min_by(group, columns.get("shortest", duration)[rows], size),
        longest=max_by(group, columns.get("longest", duration)[rows], size),
    )


class Log:
    """A log takes tables and messages in their order, and keeps both totals and a timeline until it has seen all."""

    def __init__(self) -> None:
        self.draft = Draft()
        self.origin = Origin(NSYS, is_log=True)
        self.run = 1
        self.reports_of_run: set[_ReportKey | str] = set()
        self.totals: dict[tuple[int, int], Totals] = {}  # The keys are a run and a TotalKind.
        self.has_table = False
        self.managed = ManagedLog()
        self.lost_lines: list[int] = []  # These are the numbers of the rows that cannot be read.
        self.cut_names: set[str] = set()  # Each of these may stand for several kernels.
        self.says_nothing_ran = False
        self.has_summary = False  # It has a table that gives no timeline.
        self.is_in_nvtx_section = False

    def add(self, part: LogTable | ManagedLine | LostRow | str) -> None:
        if isinstance(part, LogTable):
            self.add_table(part)
        elif isinstance(part, ManagedLine):
            self.add_managed(part)
        elif isinstance(part, str):
            self.add_message(part)
        elif not self.is_in_nvtx_section:
            self.lost_lines.append(part.line_number)

    def add_message(self, text: str) -> None:
        """Take the text of one of nvprof's own lines."""
        if text.startswith("Profiling application:"):
            if command := text.split()[2:]:
                self.origin = with_command(self.origin, command)
        elif text.startswith("Profiling result"):
            self.origin = replace(self.origin, tracer=NVPROF)
            self.is_in_nvtx_section = False
            self.next_run()
        elif text.startswith("No "):  # An example is "No kernels were profiled."
            self.origin = replace(self.origin, tracer=NVPROF)
            self.says_nothing_ran = True
        elif text.startswith("NVTX result"):
            self.is_in_nvtx_section = True
        elif invalid := _INVALID_RECORDS.match(text):
            self.draft.damage["untimed-record"] += int(invalid[1])

    def next_run(self) -> None:
        """Begin another run, unless the current one has no table yet."""
        if self.reports_of_run:
            self.run += 1
            self.reports_of_run.clear()

    def begin_report(self, report: _ReportKey | str) -> None:
        if report in self.reports_of_run:
            self.next_run()
        self.reports_of_run.add(report)

    def add_managed(self, line: ManagedLine) -> None:
        if line.report:
            self.begin_report(line.report)
        if line.is_from_nvprof:
            self.origin = replace(self.origin, tracer=NVPROF)
        self.managed.add_line(self.run, line)

    def add_table(self, table: LogTable) -> None:
        self.has_table = True
        if self.is_in_nvtx_section:  # The tables of an NVTX range repeat work that the first tables have counted.
            return
        needed = next((columns for columns in _NEEDED_COLUMNS if columns.issubset(table.columns)), None)
        if needed and _MIGRATION_COLUMN not in table.columns:
            self.add_rows(table, needed)
        self.lost_lines += lines_without_names(table)
        self.managed.add_table(self.run, table)

    def add_rows(self, table: LogTable, needed: set[str]) -> None:
        """Take a table that has the `needed` columns, and count those of its rows that lack a value in one."""
        subjects = subjects_of(table)
        if subjects or not table.rows:  # Otherwise the table is about something else than CUDA.
            self.lost_lines += table.damaged_lines
        self.lost_lines += [
            row.line_number for row, subject in zip(table.rows, subjects, strict=False) if not subject.name
        ]
        if all(subject.kind == NULL for subject in subjects):
            return
        if "type" in map(str.lower, table.titles):  # nsys calls that column "Category".
            self.origin = replace(self.origin, tracer=NVPROF)

        numbers = read_numbers(table)
        self.draft.damage["missing-rows"] += lacks_rows(table, numbers)
        columns = _whole_columns(numbers)
        columns["name"] = self.draft.strings.indexes([subject.name for subject in subjects])
        is_lost = np.isin(np.arange(len(subjects)), list(numbers.lost_rows))
        for column in needed:
            is_lost |= columns[column] == NULL
        kind = np.array([subject.kind for subject in subjects], np.int8)
        self.lost_lines += [table.rows[row].line_number for row in np.flatnonzero(is_lost & (kind != NULL))]
        kind[is_lost] = NULL
        kernels = [subjects[row].name for row in np.flatnonzero(kind == TotalKind.KERNEL)]
        has_one_row_each = needed == _SUMMARY_COLUMNS and _LAUNCH_SHAPE_COLUMN not in table.columns
        self.cut_names |= shared_cut_names(kernels, has_one_row_each)

        self.begin_report(_report_key(table, needed, kind))
        if needed == _TRACE_COLUMNS and numbers.start_resolution_ns <= _EXACT_NS and self.run == 1:
            add_timeline(self.draft, table, subjects, kind, columns)
        else:
            self.has_summary = True
        self.add_totals(kind, columns)

    def add_totals(self, kind: Ids, columns: dict[str, Integers]) -> None:
        """Keep the totals of each kind that the run has none of yet. Several reports can cover the same work."""
        for present in np.unique(kind[kind != NULL]).tolist():
            if (self.run, present) not in self.totals:
                self.totals[self.run, present] = _totals(self.run, present, columns, kind == present)

    def trace(self) -> Trace:
        draft = self.draft
        draft.damage["unreadable-record"] += len(self.lost_lines)
        draft.damage["cut-name"] = len(self.cut_names)
        calls = Calls.join(draft[Calls])
        activities = Activities.join(draft[Activities])
        # Only the table of calls has a column for the process.
        launch = find((calls.correlation,), (activities.correlation,))
        draft[Activities] = [replace(activities, process=take(calls.process, launch, calls.process.max(initial=0)))]
        has_whole_timeline = len(calls) > 0 and len(activities) > 0 and self.run == 1
        if self.has_summary and not has_whole_timeline:
            # Half a timeline beside summaries is of more use as totals too.
            draft[Calls] = []
            draft[Totals] = [self.totals[key] for key in sorted(self.totals)]
        self.managed.add_to(draft)
        return draft.finish(self.origin)
