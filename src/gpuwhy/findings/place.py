"""Finds where in the program something happens: its line, its operator and its range."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import distinct, run_starts, take
from gpuwhy.columns.types import NULL, Mask, Rows, Times
from gpuwhy.findings.finding import Place
from gpuwhy.platforms.software import Software
from gpuwhy.platforms.source_files import function_name, own_frame_index
from gpuwhy.platforms.step_names import range_family, step_name
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.call_stacks import Frame, frame_at, frames_of
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.frames import Owner
from gpuwhy.trace.tables.ranges import RangeKind

# Finding a call's place scans the ranges, so only this many calls vote. More would cost time, and only refine the vote.
_SAMPLES = 16
# A range that lasts this share of a step is taken to be the step, and names no place in it. This is a judgement.
_WHOLE_STEP_SHARE: Threshold[float] = 0.9


def nowhere(scope: Scope, software: Software, calls: Rows) -> None:
    """Give no place, for a problem whose calls would mislead."""


def place_of_calls(scope: Scope, software: Software, rows: Rows) -> Place | None:
    """Return the place that most of these calls share."""
    calls = scope.graph.program.calls
    rows = rows[_preferring_stacks(scope, rows)]
    sample = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLES)).astype(int)]
    return _heaviest((_place(scope, software, row, calls.start[row], calls.end[row]), 1) for row in sample)


def example_place(scope: Scope, software: Software, rows: Rows) -> Place | None:
    """Return the commonest line of calls that are spread over a whole loop, where no range or operator is the place."""
    trace = scope.graph.program.trace
    sources = take(trace.calls.source, rows)
    known = distinct(sources[sources != NULL])
    if not len(known):
        return None
    commonest = np.bincount(sources[sources != NULL]).argmax()
    place = _place_of_stack(trace, rows[np.argmax(sources == commonest)])
    return replace(place, relation="example") if len(known) > 1 else place


def place_of_host_work(scope: Scope, software: Software, rows: Rows, weights: Times) -> Place | None:
    """Return the place of the host code before these calls that weighs the most."""
    order = np.argsort(-weights)
    # Stacks are preferred only among heavy stretches, so that a slight one cannot win just by having a stack.
    heavy = order[2 * weights[order] >= weights[order[:_SAMPLES]].mean()]
    votes = []
    for index in heavy[_preferring_stacks(scope, rows[heavy])][:_SAMPLES]:
        call = rows[index]
        end = scope.graph.program.calls.start[call]
        votes.append((_place(scope, software, call, end - scope.graph.host_gap[call], end), int(weights[index])))
    return _heaviest(votes)


def _preferring_stacks(scope: Scope, rows: Rows) -> Mask:
    """Select the calls that have a line of the user's, or all if none has. Only a sample of calls gets a stack."""
    has_line: Mask = scope.graph.program.calls.source[rows] != NULL
    return has_line if has_line.any() else ~has_line


def _heaviest(votes: Iterable[tuple[Place, int]]) -> Place | None:
    """Return the place with the most weight. One line is one place, whichever library functions it calls."""
    weights: Counter[Place] = Counter()
    of_lines: Counter[Place] = Counter()
    for place, weight in votes:
        weights[place] += weight
        of_lines[replace(place, library_function=None)] += weight
    line = of_lines.most_common(1)[0][0]
    heaviest = next(place for place, _ in weights.most_common() if replace(place, library_function=None) == line)
    return None if heaviest == Place() else heaviest


def _place(scope: Scope, software: Software, call: int, start: int, end: int) -> Place:
    """Return the place of a span of time on a call's thread, which is the call itself or the host code before it."""
    trace = scope.graph.program.trace
    around = trace.ranges.rows(_ranges_around(scope, call, start, end))

    def names(kind: RangeKind) -> list[str]:
        name = around.name[around.kind == kind]
        return [trace.strings[index] for index in name[run_starts(name)].tolist()]

    if trace.calls.source[call] == NULL:
        place = _place_of_python_calls(trace, around.frame[around.frame != NULL])
    else:
        is_before = start < end <= trace.calls.start[call]
        place = replace(_place_of_stack(trace, call), relation="before" if is_before else "at")
    # A step's own range adds nothing to a line.
    telling = [name for name in names(RangeKind.ANNOTATION) if place.source is None or not _is_whole_step(name)]
    annotations = [family for name in telling if (family := range_family(name)) != scope.name]
    if loaders := list(filter(software.is_data_loader, annotations)):
        return replace(place, range=loaders[-1], is_data_loader=True)
    if operators := [name for name in names(RangeKind.OPERATOR) if not name.startswith("autograd::")]:
        return replace(place, operator=operators[0])
    return replace(place, range=annotations[-1]) if annotations else place


def _is_whole_step(name: str) -> bool:
    step = step_name(name)
    return step is not None and not step.convention.only_ends_step


def _ranges_around(scope: Scope, call: int, start: int, end: int) -> Rows:
    """Return the ranges of a call's thread that cover most of a span of time, outermost first."""
    calls = scope.graph.program.calls
    ranges = scope.graph.program.trace.ranges
    begun = np.searchsorted(ranges.start, end, "right")
    rows = np.flatnonzero(ranges.end[:begun] >= start)
    near = ranges.rows(rows)
    covers = 2 * (np.minimum(near.end, end) - np.maximum(near.start, start)) >= end - start
    wanted = covers & (near.process == calls.process[call]) & (near.thread == calls.thread[call])
    if scope.kind == "steps":
        is_long = near.duration >= _WHOLE_STEP_SHARE * scope.wall_ns / len(scope)
        is_the_step = is_long & (near.kind == RangeKind.ANNOTATION)
        # A span that is itself most of the step has no better place than that range.
        wanted &= ~is_the_step | (near.duration <= 2 * (end - start))
    return rows.compress(wanted)


def _place_of_stack(trace: Trace, call: int) -> Place:
    """Return the user's line in the stack of a call that has one."""
    frames = frames_of(trace, trace.calls.stack[call])
    own = own_frame_index(frames)
    place = Place() if own is None else _place_of_frame(frames[own], frames[:own])
    return replace(place, source=trace.strings[trace.calls.source[call]])


def _place_of_python_calls(trace: Trace, rows: Rows) -> Place:
    """Return the user's innermost function among the frames of nested Python calls, which come outermost first."""
    frames = [frame_at(trace, row) for row in rows[run_starts(rows)][::-1]]
    own = next((index for index, frame in enumerate(frames) if frame.owner == Owner.USER), None)
    if own is None:
        return Place()
    place = _place_of_frame(frames[own], frames[:own])
    return replace(place, source=f"{place.file}:{place.line} in {place.function}")


def _place_of_frame(own: Frame, inner: Sequence[Frame]) -> Place:
    """Return the place of a frame of the user's. The `inner` frames are those that it called, innermost first."""
    called = next((frame for frame in reversed(inner) if frame.function), None)
    library_function = function_name(called) if called else None
    return Place(file=own.file, line=own.line, function=function_name(own), library_function=library_function)
