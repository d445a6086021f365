"""Where in the program something happens: its Python function, its operator, its range."""

import re
from collections import Counter

import numpy as np

from gpuwhy.columns.arrays import Array, run_starts, take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Context
from gpuwhy.platforms.names import range_family
from gpuwhy.platforms.source_files import owner_of_python_file
from gpuwhy.trace.tables.frames import Owner
from gpuwhy.trace.tables.ranges import RangeKind

_SAMPLES = 16
_FRAME = re.compile(r"(?P<file>[^<].*)\((?P<line>\d+)\): (?P<function>.+)")


def _user_frame(name: str) -> str | None:
    frame = _FRAME.fullmatch(name)
    if not frame or owner_of_python_file(frame["file"]) != Owner.USER:
        return None
    return f"{frame['file']}:{frame['line']} in {frame['function']}"


def _place(context: Context, call: int, start: int, end: int) -> str:
    """Of the ranges that cover most of a span of the call's thread."""
    calls, ranges, strings = context.program.calls, context.program.trace.ranges, context.program.strings
    begun = np.searchsorted(ranges.start, end, "right")
    rows = np.flatnonzero(ranges.end[:begun] >= start)
    near = ranges.rows(rows)
    covers = 2 * (np.minimum(near.end, end) - np.maximum(near.start, start)) >= end - start
    rows = rows[covers & (near.process == calls.process[call]) & (near.thread == calls.thread[call])]
    if context.scope.kind == "steps":  # a range around the whole step says nothing
        length = ranges.end[rows] - ranges.start[rows]
        around = length >= 0.9 * context.scope.wall_ns / len(context.scope)
        rows = rows[~(around & (ranges.kind[rows] == RangeKind.ANNOTATION)) | (length <= 2 * (end - start))]

    def names(kind: RangeKind) -> list[str]:
        """Outermost first."""
        name = ranges.name[rows[ranges.kind[rows] == kind]]
        return [strings[index] for index in name[run_starts(name)].tolist()]

    frames = [frame for name in names(RangeKind.PYTHON_FRAME) if (frame := _user_frame(name))]
    operators = [name for name in names(RangeKind.OPERATOR) if not name.startswith("autograd::")]
    annotations = [
        family for name in names(RangeKind.ANNOTATION) if (family := range_family(name)) != context.scope.name
    ]
    if calls.source[call] != NULL:
        frames = ["the code before " * bool(end <= calls.start[call] > start) + strings[calls.source[call]]]
    loaders = [name for name in annotations if "DataLoader" in name]
    what = loaders[-1:] or operators[:1] or [f"range {name}" for name in annotations[-1:]]
    return ", ".join(frames[-1:] + what)


def _with_sources(context: Context, rows: Array) -> Array:
    """Only a sample of calls has a stack. Where none has, all will do."""
    known: Array = context.program.calls.source[rows] != NULL
    return known if known.any() else ~known


def place_of_calls(context: Context, rows: Array) -> str:
    """The place that most of them share."""
    calls = context.program.calls
    rows = rows[_with_sources(context, rows)]
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLES)).astype(int)]
    return Counter(_place(context, row, calls.start[row], calls.end[row]) for row in sample).most_common(1)[0][0]


def example_source(context: Context, rows: Array) -> str:
    """For calls that are spread over a whole loop, where no one range or operator is the place."""
    sources = take(context.program.calls.source, rows)
    known, counts = np.unique(sources[sources != NULL], return_counts=True)
    return "for example " * (len(known) > 1) + context.program.strings[known[counts.argmax()]] if len(known) else ""


def place_of_host_work(context: Context, rows: Array, weights: Array) -> str:
    """The place of the host code before these calls that weighs the most."""
    places: Counter[str] = Counter()
    order = np.argsort(-weights)
    heavy = order[2 * weights[order] >= weights[order[:_SAMPLES]].mean()]
    for index in heavy[_with_sources(context, rows[heavy])][:_SAMPLES]:
        end = context.program.calls.start[rows[index]]
        places[_place(context, rows[index], end - context.graph.host_gap[rows[index]], end)] += int(weights[index])
    return places.most_common(1)[0][0]
