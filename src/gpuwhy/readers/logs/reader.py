"""The text and CSV that nvprof and `nsys stats` print. Exact times give a timeline; the rest, totals."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.columns.arrays import Array, find, group_ids, max_by, min_by, sum_by, take, translated
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import without_cuda_version
from gpuwhy.platforms.software import with_command
from gpuwhy.readers import cupti
from gpuwhy.readers.io.database import is_database
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.logs.numbers import read_numbers
from gpuwhy.readers.logs.tables import LogTable, find_tables
from gpuwhy.readers.reader import Reader
from gpuwhy.support import input_limits
from gpuwhy.support.errors import NotATraceError, UnreadableError
from gpuwhy.trace.activity_names import describe_activity
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind, Direction, Memory
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.totals import TotalKind, Totals
from gpuwhy.trace.tracers import NSYS, NVPROF

_FUNCTION = re.compile(r"(_*(?:cu|cuda|hip)[A-Z]\w*)(?: \(.*?(?: \[(\d+)\])?\))?")
_OPERATION = re.compile(
    r"\[CUDA (?:(memset)|memcpy ?(Unified )?(?:(\w)\w*?-?to-?(\w))?|Unified Memory Memcpy (\w)to(\w))"
)
_CORRELATED = re.compile(r"(.*) \[(\d{1,18})\]")
_DEVICE = re.compile(r"(.*) \((\d{1,4})\)")
_INVALID_RECORDS = re.compile(r"Warning: (?:Found )?(\d{1,18}) (?:invalid records|records have invalid)")
_DIRECTIONS = {"HD": Direction.UPLOAD, "DH": Direction.DOWNLOAD, "DD": Direction.WITHIN_DEVICE}
_DIRECTIONS |= {"HH": Direction.WITHIN_HOST, "PP": Direction.PEER}
_MANAGED = {"HD": Direction.MANAGED_UPLOAD, "DH": Direction.MANAGED_DOWNLOAD, "DD": Direction.MANAGED_PEER}
_TYPES = ("", "GPU activities", "API calls", "CUDA_API", "CUDA_KERNEL", "MEMORY_OPER")
# Waits differ by a microsecond or two, so coarser starts cannot show what caused what.
_EXACT_NS = 100
_STRAY_NULS = 4  # A text can have a few, and binary files begin with many.
_ACTIVITY_KINDS = {
    TotalKind.KERNEL: ActivityKind.KERNEL,
    TotalKind.COPY: ActivityKind.COPY,
    TotalKind.MEMSET: ActivityKind.MEMSET,
}


def is_text(stream: InputStream) -> bool:
    return not is_database(stream) and stream.head_text.count("\0") <= _STRAY_NULS


def read(stream: InputStream) -> Trace:
    if stream.head_text.lstrip().startswith("<?xml"):
        raise UnreadableError(
            "is XML, such as a Visual Profiler session, and holds no trace. Open the file that it names."
        )
    log = _Log()
    for part in find_tables(_lines(stream)):
        if isinstance(part, str):
            log.add_message(part)
        else:
            log.add_table(part)
    log.draft.damage["cut-off"] = int(stream.is_cut_off)
    return log.trace()


def _lines(stream: InputStream) -> Iterator[str]:
    text = io.TextIOWrapper(io.BufferedReader(stream.as_utf8()), "utf-8")
    size = 0
    while line := text.readline(input_limits.RECORD_BYTES):
        size += len(line)
        if size > input_limits.LOG_BYTES or len(line) == input_limits.RECORD_BYTES:
            raise UnreadableError("is too long for a log. Open the profiler's own file instead.")
        yield line


@dataclass(frozen=True)
class _Subject:
    """What a row is about, from its name."""

    kind: int
    name: str
    correlation: int = NULL
    direction: int = NULL


def _subject(name: str, is_call: bool) -> _Subject:
    if operation := _OPERATION.match(name):
        if operation[1]:
            return _Subject(TotalKind.MEMSET, describe_activity(ActivityKind.MEMSET, NULL, NULL, NULL))
        ends = "".join(filter(None, operation.groups()[2:])).replace("A", "D")
        direction = (_MANAGED if operation[2] or operation[5] else _DIRECTIONS).get(ends, NULL)
        return _Subject(TotalKind.COPY, describe_activity(ActivityKind.COPY, direction, NULL, NULL), NULL, direction)
    if not name or name.startswith("["):  # as in [Range start]
        return _Subject(NULL, name)
    if is_call:
        function = _FUNCTION.fullmatch(name)
        return _Subject(
            TotalKind.CALL,
            without_cuda_version(function[1] if function else name),
            int((function and function[2]) or NULL),
        )
    numbered = _CORRELATED.fullmatch(name)
    return _Subject(TotalKind.KERNEL, *((numbered[1], int(numbered[2])) if numbered else (name,)))


def _subjects(table: LogTable) -> list[_Subject]:
    def cells(column: str) -> list[str]:
        return [row[table.columns.index(column)] if column in table.columns else "" for _, row in table.rows]

    names, types = cells("name"), [label.rstrip(":") for label in cells("type")]
    if "start" in table.columns:
        on_gpu = [stream not in ("", "-") for stream in cells("stream")]
        is_cuda = any(on_gpu) or any(map(_FUNCTION.fullmatch, names))
        return [_subject(name, not gpu) for name, gpu in zip(names, on_gpu, strict=True) if is_cuda]
    if any(types):
        return [
            _subject(name, "API" in label) if label in _TYPES else _Subject(NULL, name)
            for name, label in zip(names, types, strict=True)
        ]
    # Only the title of its count tells nsys's kernels from its calls, which may be to the system and not to CUDA.
    count = table.titles[table.columns.index("count")].lower()
    from_nvprof = table.titles[table.columns.index("total")].lower() == "time"
    mostly_cuda = 2 * sum(bool(_FUNCTION.fullmatch(name)) for name in names) > len(names)
    are_calls = count == "num calls" or (count == "calls" and (mostly_cuda or not from_nvprof))
    return [] if are_calls and not mostly_cuda else [_subject(name, are_calls) for name in names]


class _Log:
    def __init__(self) -> None:
        self.draft = Draft()
        self.origin = Origin(NSYS, is_log=True)
        self.run = 1
        self.is_log = self.in_ranges = self.has_summary = self.saw_a_table = False
        self.layouts: set[object] = set()  # of this run's tables
        self.totals: dict[tuple[int, int], Totals] = {}  # by run and kind

    def add_message(self, text: str) -> None:
        if text.startswith("Profiling application:") and (command := text.split()[2:]):
            self.origin = with_command(self.origin, command)
        elif text.startswith("Profiling result"):
            self.origin, self.in_ranges = replace(self.origin, tracer=NVPROF), False
            self.next_run()
        elif text.startswith("No "):
            self.origin, self.is_log = replace(self.origin, tracer=NVPROF), True
        elif invalid := _INVALID_RECORDS.match(text):
            self.draft.damage["untimed-record"] += int(invalid[1])
        # A range's tables repeat work that the first ones have counted.
        self.in_ranges |= text.startswith("NVTX result")

    def next_run(self) -> None:
        self.run += bool(self.layouts)
        self.layouts.clear()

    def add_table(self, table: LogTable) -> None:
        has, self.saw_a_table = set(table.columns), True
        is_trace, is_summary = has >= {"start", "duration", "name"}, has >= {"total", "count", "name"}
        if self.in_ranges or not (is_trace or is_summary) or "other:Avg Size" in has:
            return
        subjects = _subjects(table)
        kind = np.array([subject.kind for subject in subjects], np.int8)
        if not (kind != NULL).any():
            return
        numbers, self.is_log = read_numbers(table), True
        if "type" in map(str.lower, table.titles):
            self.origin = replace(self.origin, tracer=NVPROF)
        columns = {
            name: np.array([NULL if value is None else round(value) for value in values], np.int64)
            for name, values in numbers.values.items()
        }
        lost = np.isin(np.arange(len(kind)), list(numbers.lost_rows))
        for needed in ("start", "duration") if is_trace else ("total", "count"):
            lost |= columns[needed] == NULL
        self.draft.damage["unreadable-record"] += table.unreadable + int((lost & (kind != NULL)).sum())
        kind[lost] = NULL

        # The same report for a second time is another run's.
        kinds = frozenset(np.where(kind == TotalKind.MEMSET, TotalKind.COPY, kind).tolist()) - {NULL}
        layout = (is_trace, "type" in has, "other:GridXYZ" in has, kinds)
        if layout in self.layouts:
            self.next_run()
        self.layouts.add(layout)
        name = self.draft.strings.indexes([subject.name for subject in subjects])
        if is_trace and numbers.start_resolution_ns <= _EXACT_NS and self.run == 1:
            self.add_timeline(table, subjects, kind, name, columns)
        else:
            self.has_summary = True
        self.add_totals(kind, name, columns)

    def add_totals(self, kind: Array, name: Array, columns: dict[str, Array]) -> None:
        """The first table that has a kind speaks for it, since several reports can cover the same work."""
        total = columns.get("total", columns.get("duration", kind))
        count, unknown = columns.get("count", np.ones(len(kind), np.int64)), np.full(len(kind), NULL)
        shortest, longest = (columns.get(end, columns.get("duration", unknown)) for end in ("shortest", "longest"))
        for one in np.unique(kind[kind != NULL]).tolist():
            rows = kind == one
            group, size = group_ids(name[rows]), len(np.unique(name[rows]))
            totals = Totals.of(
                run=self.run,
                kind=one,
                name=max_by(group, name[rows], size),
                count=sum_by(group, count[rows], size),
                total=sum_by(group, total[rows], size),
                shortest=min_by(group, shortest[rows], size),
                longest=max_by(group, longest[rows], size),
            )
            self.totals.setdefault((self.run, one), totals)

    def add_timeline(
        self, table: LogTable, subjects: list[_Subject], kind: Array, name: Array, columns: dict[str, Array]
    ) -> None:
        texts = {column: [cells[index] for _, cells in table.rows] for index, column in enumerate(table.columns)}
        columns = {
            "correlation": np.array([subject.correlation for subject in subjects]),
            "process": 0 * name,
            **columns,
        }
        columns |= {"end": columns["start"] + columns["duration"], "name": name}
        columns |= {key: cupti.ids(columns[key]) for key in ("context", "stream", "result") if key in columns}
        columns["kind"] = translated(kind, _ACTIVITY_KINDS)
        columns["direction"] = np.array([subject.direction for subject in subjects])
        for side in texts.keys() & {"source_memory", "target_memory"}:
            words = (text.upper().replace(" ", "_") for text in texts[side])
            columns[side] = np.array([Memory.__members__.get(word, NULL) for word in words])
        if "device" in texts:
            columns["device"] = self.devices(texts["device"])
        calls = Calls.of(**{column: columns[column] for column in Calls.schema() if column in columns})
        self.draft.add(calls.rows(kind == TotalKind.CALL))
        columns["name"] = np.where(kind == TotalKind.KERNEL, name, NULL)
        activities = Activities.of(**{column: columns[column] for column in Activities.schema() if column in columns})
        self.draft.add(activities.rows((kind != TotalKind.CALL) & (kind != NULL)))

    def devices(self, cells: list[str]) -> Array:
        numbers = {}
        for cell in dict.fromkeys(cells):
            if match := _DEVICE.fullmatch(cell):
                numbers[cell] = int(match[2])
                self.draft.add(Devices.of(device=[numbers[cell]], name=self.draft.strings.index(match[1])))
        return np.array([numbers.get(cell, 0) for cell in cells])

    def trace(self) -> Trace:
        draft, calls, activities = self.draft, Calls.join(self.draft[Calls]), Activities.join(self.draft[Activities])
        # Only the table of calls has a column for the process.
        process = take(
            calls.process, find((calls.correlation,), (activities.correlation,)), calls.process.max(initial=0)
        )
        draft[Activities] = [replace(activities, process=process)]
        if self.has_summary and not (len(calls) and len(activities) and self.run == 1):
            # Half a timeline beside summaries is of more use as totals too.
            draft[Calls], draft[Totals] = [], [self.totals[key] for key in sorted(self.totals)]
        if not self.is_log and (self.saw_a_table or self.origin.tracer == NVPROF):
            raise UnreadableError(
                "has no rows of CUDA calls or kernels with their times and names. Include a whole summary or trace; "
                "hardware counters are for ncu."
            )
        if not self.is_log:
            raise NotATraceError
        return draft.finish(self.origin)


READER = Reader(opens="the tables that nvprof and `nsys stats` print", recognizes=is_text, read=read)
