"""Where in the program something happens: its Python function, its operator, its range."""

import re
import sys
from collections import Counter

import numpy as np

from gpuwhy.findings.case import Case
from gpuwhy.trace.arrays import Array
from gpuwhy.trace.names import range_family
from gpuwhy.trace.schema import RangeKind

_SAMPLES = 16
_FRAME = re.compile(r"(?P<file>[^<].*)\((?P<line>\d+)\): (?P<function>.+)")
_LIBRARIES = {"torch", "torchvision", "numpy", "cupy", "triton"} | (sys.stdlib_module_names - {"test", "code"})


def _user_frame(name: str) -> str | None:
    frame = _FRAME.fullmatch(name)
    if not frame or "site-packages" in name or re.search(r"lib/python3", name):
        return None
    if re.split(r"[/\\.]", frame["file"])[0] in _LIBRARIES:
        return None
    return f"{frame['file']}:{frame['line']} in {frame['function']}"


def _place(case: Case, call: int, start: int, end: int) -> str:
    """Of the ranges that cover most of a span of the call's thread."""
    calls, ranges, strings = case.program.calls, case.program.trace.ranges, case.program.strings
    covers = 2 * (np.minimum(ranges.end, end) - np.maximum(ranges.start, start)) >= end - start
    rows = np.flatnonzero(covers & (ranges.process == calls.process[call]) & (ranges.thread == calls.thread[call]))

    if case.scope.kind == "steps":  # a range around the whole step says nothing
        around = ranges.duration[rows] >= 0.9 * case.scope.wall_ns / len(case.scope)
        rows = rows[
            ~(around & (ranges.kind[rows] == RangeKind.ANNOTATION)) | (ranges.duration[rows] <= 2 * (end - start))
        ]

    def names(kind: RangeKind) -> list[str]:
        """Outermost first."""
        return [strings[ranges.name[row]] for row in rows if ranges.kind[row] == kind]

    frames = [frame for name in names(RangeKind.PYTHON_FRAME) if (frame := _user_frame(name))]
    operators = [name for name in names(RangeKind.OPERATOR) if not name.startswith("autograd::")]
    annotations = [family for name in names(RangeKind.ANNOTATION) if (family := range_family(name)) != case.scope.name]
    loaders = [name for name in annotations if "DataLoader" in name]
    what = loaders[-1:] or operators[:1] or [f"range {name}" for name in annotations[-1:]]
    return ", ".join(frames[-1:] + what)


def place_of_calls(case: Case, rows: Array) -> str:
    """The place that most of them share."""
    calls = case.program.calls
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLES)).astype(int)]
    return Counter(_place(case, row, calls.start[row], calls.end[row]) for row in sample).most_common(1)[0][0]


def place_of_host_work(case: Case, rows: Array, weights: Array) -> str:
    """The place of the host code before these calls that weighs the most."""
    places: Counter[str] = Counter()
    for index in np.argsort(-weights)[:_SAMPLES]:
        end = case.program.calls.start[rows[index]]
        places[_place(case, rows[index], end - case.graph.host_gap[rows[index]], end)] += int(weights[index])
    return places.most_common(1)[0][0]
