"""The part of a trace that a question is about: all of it, the instances of a range, or the steps of a loop."""

import difflib
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.path import CausalPath, walk_back
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    distinct,
    find,
    first_at_or_after,
    last_at_or_before,
    order_by,
    rows_where,
    scattered,
    split_by,
    sum_by,
    take,
)
from gpuwhy.columns.compact import constant
from gpuwhy.columns.intervals import Intervals, span_max
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.names import range_family
from gpuwhy.platforms.roles import SUBMITS
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.ranges import RangeKind, Ranges

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Instants:
    """Moments in host code, each held between two nodes so that it can be found again in a replay."""

    recorded: Array
    before: Array
    after: Array

    def at(self, recorded_time: Array, time: Array) -> Array:
        was, now = recorded_time[self.before], time[self.before]
        old_gap, new_gap = take(recorded_time, self.after, 0) - was, take(time, self.after, 0) - now
        scale = np.where((self.after != NULL) & (old_gap > 0), np.clip(new_gap / np.maximum(old_gap, 1), 0, 1), 1)
        moved: Array = now + np.round((self.recorded - was) * scale).astype(np.int64)
        return moved


@dataclass(frozen=True, eq=False)
class Scope:
    """Instance i owns the calls members[first[i]:stop[i]] and their activities."""

    graph: Graph
    kind: Literal["trace", "range", "steps"]
    name: str | None
    opens: Instants
    closes: Instants
    members: Array
    first: Array
    stop: Array

    def __len__(self) -> int:
        return len(self.first)

    def _members_from(self, first: Array) -> Array:
        owned = Intervals(first, self.stop)
        bounds = np.concatenate([[0], np.stack([owned.start, owned.end], axis=1).ravel(), [len(self.members)]])
        mask = np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds))
        return scattered(mask, self.members, len(self.members), False)

    @cached_property
    def calls(self) -> Array:
        return self._members_from(self.first)

    def after_last_launch(self) -> Array:
        """Per call: it comes after the last call with which an instance gives the GPU work."""
        submits = np.flatnonzero(take(self.graph.program.has_role(*SUBMITS), self.members))
        last = take(submits, np.searchsorted(submits, self.stop) - 1)
        return self._members_from(np.maximum(last + 1, self.first))

    @cached_property
    def activities(self) -> Array:
        return take(self.calls, self.graph.program.launcher, self.kind == "trace")

    @cached_property
    def _queued_before_the_trace(self) -> Array:
        program = self.graph.program
        first_launched = np.argmax(np.append(program.launcher != NULL, True))
        return np.flatnonzero(program.stream[:first_launched] != NULL)

    @cached_property
    def _owned_activities(self) -> tuple[Array, Array, Array]:
        """As `members`, `first` and `stop`."""
        place = take(
            scattered(all_rows(len(self.members)), self.members, len(self.members)), self.graph.program.launcher
        )
        launched = rows_where(place != NULL)
        order = take(launched, order_by(take(place, launched)))
        place = take(place, order)
        return order, np.searchsorted(place, self.first.astype(ROW)), np.searchsorted(place, self.stop.astype(ROW))

    def spans(self, time: Array) -> tuple[Array, Array]:
        """Each instance lasts until the later of its own end and that of what it owns."""
        graph, (activities, first, stop) = self.graph, self._owned_activities
        returns = take(time[graph.nodes.call_ends], self.members)
        ends = take(time[graph.nodes.activity_ends], activities)
        reached = np.maximum(span_max(returns, self.first, self.stop), span_max(ends, first, stop))
        start = self.opens.at(graph.time, time)
        if self.kind == "steps":  # work still queued from warm-up is no part of the steady state
            earlier = (
                returns[: self.first[0]],
                ends[: first[0]],
                time[graph.nodes.activity_ends][self._queued_before_the_trace],
            )
            start = np.maximum(start, max(times.max(initial=0) for times in earlier))
        return start, np.maximum(start, np.maximum(self.closes.at(graph.time, time), reached))

    def window(self, time: Array) -> Intervals:
        return Intervals(*self.spans(time))

    @cached_property
    def wall_ns(self) -> int:
        return self.window(self.graph.time).length

    @cached_property
    def gpu_work(self) -> Array:
        mask: Array = self.activities & (self.graph.program.activities.kind != ActivityKind.HOST_FUNCTION)
        return mask

    @cached_property
    def gpu_busy_ns(self) -> int:
        work = self.graph.program.activities
        devices = split_by(work.device, rows_where(self.gpu_work))
        return sum(Intervals(take(work.start, on_one), take(work.end, on_one)).length for on_one in devices)

    def critical_path(self, timeline: Timeline, pooled: bool = False) -> CausalPath:
        nodes, time = self.graph.nodes, timeline.time
        start, end = self.spans(time)
        window = Intervals(start, end)
        last = self.closes.before[find((end,), (window.end,))]
        for ends, is_owned in ((nodes.call_ends, self.calls), (nodes.activity_ends, self.activities)):
            closed = find((window.end,), (time[ends],))
            rows = np.flatnonzero((closed != NULL) & is_owned)[::-1]  # of equals the first, and an activity
            last[closed[rows]] = ends.start + rows
        return walk_back(self.graph, timeline, last, window.start, window.end, pooled)

    @cached_property
    def pooled_path(self) -> CausalPath:
        return self.critical_path(self.graph.timeline, pooled=True)

    @cached_property
    def recorded_path(self) -> CausalPath:
        return self.critical_path(self.graph.timeline)


def select(graph: Graph, range_name: str | None) -> Scope:
    return whole_trace(graph) if range_name is None else _named_range(graph, range_name)


def whole_trace(graph: Graph) -> Scope:
    program, timed = graph.program, graph.time[: graph.nodes.first_marker]
    first, none = np.array([timed.argmin() if len(timed) else graph.nodes.origin]), np.array([NULL])
    unlaunched = graph.nodes.activity_end(np.flatnonzero(program.launcher == NULL))
    last = unlaunched[[np.argmax(graph.time[unlaunched])]] if len(unlaunched) else first
    opens, closes = (Instants(graph.time[node], node, none) for node in (first, last))
    calls = all_rows(len(program.calls))
    return Scope(graph, "trace", None, opens, closes, calls, np.array([0]), np.array([len(calls)]))


def between(graph: Graph, kind: Literal["range", "steps"], name: str | None, spans: Ranges) -> Scope:
    """A span owns the calls that its process starts during it, on any thread."""
    calls = graph.program.calls
    members = order_by(calls.process)
    process, start = take(calls.process, members), take(calls.start, members)

    def first_from(time: Array) -> Array:
        found = first_at_or_after(process, start, spans.process, time)
        beyond = last_at_or_before(process, start, spans.process, constant(2**62, len(spans), np.int64)) + 1
        return np.where(found == NULL, beyond, found)

    opens, closes = (_instants(graph, spans, time) for time in (spans.start, spans.end))
    return Scope(graph, kind, name, opens, closes, members, first_from(spans.start), first_from(spans.end))


def _instants(graph: Graph, spans: Ranges, time: Array) -> Instants:
    program, calls = graph.program, graph.program.calls
    outer, active = rows_where(program.is_outermost), rows_where(program.is_active)
    threads, thread = take(program.thread, outer), program.thread_of(spans)
    after = take(outer, first_at_or_after(threads, take(calls.start, outer), thread, time))
    own = take(outer, last_at_or_before(threads, take(calls.end, outer), thread, time))
    any_thread = take(
        active, last_at_or_before(take(calls.process, active), take(calls.end, active), spans.process, time)
    )
    # Where the thread was asleep, the moment follows the thread that was at work.
    asleep = (after == NULL) | (take(graph.timeline.via, after) == Edge.HAND_OFF)
    before = np.where(asleep & (take(calls.end, any_thread) > take(calls.end, own)), any_thread, own)
    since = np.where(before == NULL, graph.nodes.origin, graph.nodes.call_end(before))
    return Instants(time, since, graph.nodes.call_start(after))


def annotation_counts(graph: Graph) -> dict[str, int]:
    """The names that --range takes and their numbers of instances, those that cover the most time first."""
    trace = graph.program.trace
    ranges = trace.ranges.rows(trace.ranges.kind == RangeKind.ANNOTATION)
    covered = sum_by(ranges.name, ranges.duration, len(trace.strings))
    totals: dict[str, Array] = {}
    for name, count in zip(*np.unique(ranges.name, return_counts=True), strict=True):
        family = range_family(trace.strings[name])
        totals[family] = totals.get(family, 0) + np.array([covered[name], count])
    return {name: int(total[1]) for name, total in sorted(totals.items(), key=lambda item: -int(item[1][0]))}


def _named_range(graph: Graph, wanted: str) -> Scope:
    trace = graph.program.trace
    ranges = trace.ranges.rows(trace.ranges.kind == RangeKind.ANNOTATION)
    names = [
        name for name in distinct(ranges.name) if wanted in (trace.strings[name], range_family(trace.strings[name]))
    ]
    if names:
        return between(graph, "range", wanted, ranges.rows(np.isin(ranges.name, names)))
    known = list(annotation_counts(graph))
    if not known:
        raise GpuwhyError("This trace has no NVTX ranges or annotations. Leave out --range.")
    nearest = difflib.get_close_matches(wanted, known, _NAMES_SHOWN) or known[:_NAMES_SHOWN]
    raise GpuwhyError(f"No range is named '{wanted}'. Try {', '.join(map(repr, nearest))}.")
