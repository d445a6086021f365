"""The part of a trace that a question is about: all of it, the instances of a range, or the steps of a loop."""

import difflib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.path import CausalPath, walk_back
from gpuwhy.columns.arrays import (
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
from gpuwhy.columns.types import NULL, ROW, Mask, Rows, Times
from gpuwhy.platforms.names import range_family
from gpuwhy.platforms.roles import SUBMITS
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.ranges import RangeKind, Ranges

_NAMES_SHOWN = 5


@dataclass(frozen=True)
class Instants:
    """These are moments in host code, each held between two nodes so that it can be found again in a replay."""

    recorded: Times
    before: Rows
    after: Rows  # This is NULL where no call follows.

    def at(self, recorded_time: Times, time: Times) -> Times:
        """Return when each moment falls, given new times of the nodes.

        A moment keeps its distance from the node before it, which shrinks in proportion if the two nodes come closer.
        """
        old_before, new_before = recorded_time[self.before], time[self.before]
        old_gap = take(recorded_time, self.after, 0) - old_before
        new_gap = take(time, self.after, 0) - new_before
        has_gap = (self.after != NULL) & (old_gap > 0)
        scale = np.where(has_gap, np.clip(new_gap / np.maximum(old_gap, 1), 0, 1), 1)
        moved: Times = new_before + np.round((self.recorded - old_before) * scale).astype(np.int64)
        return moved


class _OwnedActivities(NamedTuple):
    """Instance i of a scope owns the activities `members[first[i]:stop[i]]`."""

    members: Rows
    first: Rows
    stop: Rows


@dataclass(frozen=True, eq=False)
class Scope:
    """A scope is the part of a trace that a question is about. It has one or more instances, which may overlap.

    `members` lists all calls of the trace. Instance i owns the calls `members[first[i]:stop[i]]` and their activities.
    """

    graph: Graph
    kind: Literal["trace", "range", "steps"]
    name: str | None
    opens: Instants
    closes: Instants
    members: Rows
    first: Rows
    stop: Rows

    def __len__(self) -> int:
        return len(self.first)

    def _calls_from(self, first: Rows) -> Mask:
        """Select the calls that are among `members[first[i]:stop[i]]` for some instance i."""
        owned = Intervals(first, self.stop)
        # These bounds cut the members into runs, of which every second one is owned.
        starts_and_ends = np.stack([owned.start, owned.end], axis=1).ravel()
        run_lengths = np.diff(starts_and_ends, prepend=0, append=len(self.members))
        is_owned = np.repeat(np.arange(len(run_lengths)) % 2 == 1, run_lengths)
        return scattered(is_owned, self.members, len(self.members), False)

    @cached_property
    def calls(self) -> Mask:
        return self._calls_from(self.first)

    def after_last_launch(self) -> Mask:
        """Select the calls that come after the last call with which their instance gives the GPU work."""
        submits = np.flatnonzero(take(self.graph.program.has_role(*SUBMITS), self.members))
        last_submit = take(submits, np.searchsorted(submits, self.stop) - 1)
        return self._calls_from(np.maximum(last_submit + 1, self.first))

    @cached_property
    def activities(self) -> Mask:
        """This selects the activities of the scope's calls. Only the whole trace has the ones without a launch."""
        return take(self.calls, self.graph.program.launcher, self.kind == "trace")

    @cached_property
    def _queued_before_the_trace(self) -> Rows:
        """These activities ran in a stream before the first activity whose launch was recorded."""
        program = self.graph.program
        is_launched = program.launcher != NULL
        first_launched = is_launched.argmax() if is_launched.any() else len(is_launched)
        return np.flatnonzero(program.stream[:first_launched] != NULL)

    @cached_property
    def _owned_activities(self) -> _OwnedActivities:
        place = self._places_of_launchers()
        launched = rows_where(place != NULL)
        members = take(launched, order_by(take(place, launched)))
        place = take(place, members)
        first, stop = np.searchsorted(place, self.first.astype(ROW)), np.searchsorted(place, self.stop.astype(ROW))
        return _OwnedActivities(members, first, stop)

    def _places_of_launchers(self) -> Rows:
        """Return for each activity where its call stands in `members`, or NULL."""
        place_of_call = scattered(all_rows(len(self.members)), self.members, len(self.members))
        return take(place_of_call, self.graph.program.launcher)

    def spans(self, time: Times) -> tuple[Times, Times]:
        """Return the start and the end of each instance, given the times of the nodes.

        An instance lasts until it closes or until the last of its calls and activities ends, whichever is later.
        """
        graph = self.graph
        owned = self._owned_activities
        call_ends = take(time[graph.nodes.call_ends], self.members)
        activity_ends = take(time[graph.nodes.activity_ends], owned.members)
        start = self.opens.at(graph.time, time)
        if self.kind == "steps":  # Work that is still queued from warm-up is no part of the steady state.
            unlaunched_ends = time[graph.nodes.activity_ends][self._queued_before_the_trace]
            warm_up = (call_ends[: self.first[0]], activity_ends[: owned.first[0]], unlaunched_ends)
            start = np.maximum(start, max(ends.max(initial=0) for ends in warm_up))
        end = np.maximum(start, self.closes.at(graph.time, time))
        end = np.maximum(end, span_max(call_ends, self.first, self.stop))
        end = np.maximum(end, span_max(activity_ends, owned.first, owned.stop))
        return start, end

    def window(self, time: Times) -> Intervals:
        """Return the time that the instances cover together, given the times of the nodes."""
        return Intervals(*self.spans(time))

    def wall(self, time: Times) -> int:
        """Return how long the scope takes, given the times of the nodes."""
        return self.window(time).length

    @cached_property
    def wall_ns(self) -> int:
        return self.wall(self.graph.time)

    def instance_times(self, time: Times) -> Times:
        """Return what each instance adds to the wall time, given the times of the nodes.

        Where the host runs ahead, instances overlap, and the overlap counts only for the one that started first.
        """
        start, end = self.spans(time)
        order = np.argsort(start, kind="stable")
        covered_until = np.concatenate([start[order[:1]], np.maximum.accumulate(end[order])[:-1]])
        times = np.empty(len(start), np.int64)
        times[order] = np.maximum(end[order] - np.maximum(start[order], covered_until), 0)
        return times

    @cached_property
    def gpu_work(self) -> Mask:
        """This selects the scope's activities apart from host functions."""
        mask: Mask = self.activities & (self.graph.program.activities.kind != ActivityKind.HOST_FUNCTION)
        return mask

    @cached_property
    def gpu_busy_ns(self) -> int:
        """This is the time in which a device runs any of the scope's work, summed over the devices."""
        activities = self.graph.program.activities
        by_device = split_by(activities.device, rows_where(self.gpu_work))
        return sum(Intervals(take(activities.start, rows), take(activities.end, rows)).length for rows in by_device)

    def critical_path(self, timeline: Timeline, pooled: bool = False) -> CausalPath:
        """Walk back through each interval of the scope's window. `walk_back` says what a pooled path is."""
        start, end = self.spans(timeline.time)
        window = Intervals(start, end)
        last = self._last_nodes(timeline.time, end, window)
        return walk_back(self.graph, timeline, last, window.start, window.end, pooled)

    def _last_nodes(self, time: Times, instance_end: Times, window: Intervals) -> Rows:
        """Return the node that ends each interval of the window, or else the node before the instance closes."""
        nodes = self.graph.nodes
        last = self.closes.before[find((instance_end,), (window.end,))]
        # What is written last stays, so of several that end together an activity wins over a call, and the first wins.
        for ends, is_owned in ((nodes.call_ends, self.calls), (nodes.activity_ends, self.activities)):
            interval = find((window.end,), (time[ends],))
            rows = np.flatnonzero((interval != NULL) & is_owned)[::-1]
            last[interval[rows]] = ends.start + rows
        return last

    @cached_property
    def pooled_path(self) -> CausalPath:
        return self.critical_path(self.graph.timeline, pooled=True)

    @cached_property
    def recorded_path(self) -> CausalPath:
        return self.critical_path(self.graph.timeline)


def select(graph: Graph, range_name: str | None) -> Scope:
    """Return the scope of the named range, or of the whole trace for None."""
    return whole_trace(graph) if range_name is None else _named_range(graph, range_name)


def whole_trace(graph: Graph) -> Scope:
    program = graph.program
    nodes = graph.nodes
    timed = graph.time[: nodes.first_marker]
    first_node = int(timed.argmin()) if len(timed) else nodes.origin
    # A scope lasts until its calls and their activities end anyway, so only activities without a launch need to be
    # covered by the moment at which it closes.
    unlaunched_ends = nodes.activity_end(np.flatnonzero(program.launcher == NULL))
    last_node = int(unlaunched_ends[np.argmax(graph.time[unlaunched_ends])]) if len(unlaunched_ends) else first_node
    return Scope(
        graph,
        kind="trace",
        name=None,
        opens=_instant_of(graph, first_node),
        closes=_instant_of(graph, last_node),
        members=all_rows(nodes.calls),
        first=np.array([0]),
        stop=np.array([nodes.calls]),
    )


def _instant_of(graph: Graph, node: int) -> Instants:
    return Instants(graph.time[[node]], before=np.array([node]), after=np.array([NULL]))


def between(graph: Graph, kind: Literal["range", "steps"], name: str | None, spans: Ranges) -> Scope:
    """Make a scope with an instance for each span, which owns the calls that its process starts during it."""
    calls = graph.program.calls
    members = order_by(calls.process)
    process = take(calls.process, members)
    start = take(calls.start, members)
    process_stop = last_at_or_before(process, start, spans.process, constant(2**62, len(spans), np.int64)) + 1

    def first_member_from(time: Times) -> Rows:
        found = first_at_or_after(process, start, spans.process, time)
        return np.where(found == NULL, process_stop, found)

    opens, closes = _instants(graph, spans, spans.start), _instants(graph, spans, spans.end)
    first, stop = first_member_from(spans.start), first_member_from(spans.end)
    return Scope(graph, kind, name, opens, closes, members, first, stop)


def _instants(graph: Graph, spans: Ranges, time: Times) -> Instants:
    """Hold one moment of each span between the calls that its thread made before and after that moment."""
    program = graph.program
    nodes = graph.nodes
    calls = program.calls
    outer = rows_where(program.is_outermost)
    call_thread, span_thread = take(program.thread, outer), program.thread_of(spans)
    after = take(outer, first_at_or_after(call_thread, take(calls.start, outer), span_thread, time))
    before = take(outer, last_at_or_before(call_thread, take(calls.end, outer), span_thread, time))

    # Where the thread was asleep, the moment follows the thread that was at work.
    active = rows_where(program.is_active)
    place = last_at_or_before(take(calls.process, active), take(calls.end, active), spans.process, time)
    before_on_any_thread = take(active, place)
    is_asleep = (after == NULL) | (take(graph.timeline.via, nodes.call_start(after)) == Edge.HAND_OFF)
    is_later = take(calls.end, before_on_any_thread) > take(calls.end, before)
    before = np.where(is_asleep & is_later, before_on_any_thread, before)
    return Instants(time, np.where(before == NULL, nodes.origin, nodes.call_end(before)), nodes.call_start(after))


def _annotations(graph: Graph) -> Ranges:
    ranges = graph.program.trace.ranges
    return ranges.rows(ranges.kind == RangeKind.ANNOTATION)


def annotation_counts(graph: Graph) -> dict[str, int]:
    """Return the number of instances of each name that --range takes. The names that cover the most time come first."""
    strings = graph.program.trace.strings
    ranges = _annotations(graph)
    time_by_name = sum_by(ranges.name, ranges.duration, len(strings))
    instances: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for name, count in zip(*np.unique(ranges.name, return_counts=True), strict=True):
        family = range_family(strings[name])
        instances[family] += int(count)
        covered[family] += int(time_by_name[name])
    return {family: instances[family] for family, _ in covered.most_common()}


def _named_range(graph: Graph, wanted: str) -> Scope:
    strings = graph.program.trace.strings
    ranges = _annotations(graph)
    names = [name for name in distinct(ranges.name) if wanted in (strings[name], range_family(strings[name]))]
    if names:
        return between(graph, "range", wanted, ranges.rows(np.isin(ranges.name, names)))
    known = list(annotation_counts(graph))
    if not known:
        raise GpuwhyError("This trace has no NVTX ranges or annotations. Leave out --range.")
    nearest = difflib.get_close_matches(wanted, known, _NAMES_SHOWN) or known[:_NAMES_SHOWN]
    raise GpuwhyError(f"No range is named '{wanted}'. Try {', '.join(map(repr, nearest))}.")
