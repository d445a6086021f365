"""A trace's records joined up: who called what, in which stream, and which activity came of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.causes.categories import categories_of
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    distinct,
    find,
    first_at_or_after,
    group_ids,
    is_among,
    last_at_or_before,
    last_rows,
    mask_of,
    max_by,
    null_where,
    order_by,
    previous_in_group,
    rows_where,
    run_starts,
    running_max,
    scattered,
    take,
)
from gpuwhy.columns.table import joined
from gpuwhy.columns.types import NULL, ROW, Ids
from gpuwhy.platforms.roles import SUBMITS, SYNCS, Role, role_of
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import MIGRATIONS, Activities, ActivityKind, Direction
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.ranges import Ranges
from gpuwhy.trace.tables.stalls import Stalls
from gpuwhy.trace.tables.streams import Streams


@dataclass(frozen=True, eq=False)
class Program:
    """Threads, streams and contexts are numbered from 0 across all processes. Calls are issued in row order."""

    trace: Trace
    strings: tuple[str, ...]
    calls: Calls
    activities: Activities  # the trace's, then inferred host functions

    functions: Array  # the names of the calls, once each

    # Per call
    role: Array
    thread: Array
    outermost: Array  # itself, or the call that it is nested in
    captured: Array  # made while its thread captured a graph, so it ran nothing
    call_stream: Array  # the stream that it is known to act on

    # Per activity
    launcher: Array
    stream: Array  # NULL for managed-memory migrations, which follow page faults

    # Per stream
    stream_kind: Array
    stream_context: Array
    stream_id: Array

    def has_role(self, *roles: Role) -> Array:
        return is_among(self.role, roles)

    @cached_property
    def is_outermost(self) -> Array:
        mask: Array = self.outermost == all_rows(len(self.calls))
        return mask

    @cached_property
    def previous_call(self) -> Array:
        """The outermost call before each outermost call on its thread."""
        outer = rows_where(self.is_outermost)
        return scattered(take(outer, previous_in_group(take(self.thread, outer))), outer, len(self.calls))

    @cached_property
    def own_activity(self) -> Array:
        """The last activity that each call launched."""
        return max_by(self.launcher, all_rows(len(self.activities)), len(self.calls) + 1)[:-1].astype(ROW)

    @cached_property
    def gives_work(self) -> Array:
        """Per call: it has an activity."""
        mask: Array = self.own_activity != NULL
        return mask

    @property
    def is_launch(self) -> Array:
        """Per call: it launched a kernel or a graph that ran."""
        mask: Array = self.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH) & self.gives_work
        return mask

    @cached_property
    def in_graph(self) -> Array:
        """Per activity: it is a node of a graph launch."""
        launched_as_graph = take(self.role, self.launcher) == Role.GRAPH_LAUNCH
        mask: Array = launched_as_graph & (self.activities.kind != ActivityKind.GRAPH)
        return mask

    @cached_property
    def is_passive(self) -> Array:
        """Per call: its thread neither submits work nor waits for any, as a watchdog that only polls."""
        active = distinct(take(self.thread, np.flatnonzero(self.has_role(*SUBMITS, *SYNCS))))
        return np.array(take(~mask_of(active, len(self._thread_examples)), self.thread))

    @property
    def is_active(self) -> Array:
        """Per call: it is outermost, on a thread that is not passive."""
        mask: Array = self.is_outermost & ~self.is_passive
        return mask

    @cached_property
    def active_calls(self) -> Array:
        """By thread."""
        rows = rows_where(self.is_active)
        return take(rows, order_by(take(self.thread, rows)))

    @cached_property
    def _thread_examples(self) -> Array:
        return last_rows(self.thread)

    def thread_of(self, records: Ranges | Stalls) -> Array:
        """NULL for a thread that made no call."""
        known = self.calls.rows(self._thread_examples)
        return find((known.process, known.thread), (records.process, records.thread))

    def last_among(self, rows: Array, calls: Array) -> Array:
        """For each call: the last of these rows on its thread that is not after it, or NULL."""
        return take(rows, last_at_or_before(take(self.thread, rows), rows, take(self.thread, calls), calls))

    def next_among(self, rows: Array, calls: Array) -> Array:
        """For each call: the first of these rows on its thread that is not before it, or NULL."""
        return take(rows, first_at_or_after(take(self.thread, rows), rows, take(self.thread, calls), calls))

    def caller_stream(self, calls: Array) -> Array:
        """The stream that each call's thread last sent work to, or else will send work to next."""
        senders = np.flatnonzero(self.gives_work) if len(calls) else calls
        sender = self.last_among(senders, calls)
        return take(self.call_stream, np.where(sender == NULL, self.next_among(senders, calls), sender))

    def per_call(self, values: Array, missing: int = NULL) -> Array:
        """A column of the activities, for the activity of each call."""
        return take(values, self.own_activity, missing)

    @cached_property
    def activity_category(self) -> Ids:
        """For each activity, this is the category that its time counts towards."""
        return categories_of(self.activities, self.strings)

    @cached_property
    def host_memory(self) -> Array:
        """Per activity: the kind of the host's side of an upload or download."""
        activities = self.activities
        sides = [activities.direction == Direction.UPLOAD, activities.direction == Direction.DOWNLOAD]
        return np.select(sides, [activities.source_memory, activities.target_memory], np.int8(NULL))


def join_records(trace: Trace) -> Program:
    calls, activities = trace.calls, trace.activities
    thread = group_ids(calls.process, calls.thread)
    outermost = _outermost(calls, thread)
    launcher = find((calls.process, calls.correlation), (activities.process, activities.correlation))
    launcher = take(outermost, null_where(activities.correlation == NULL, launcher))
    functions = distinct(calls.name)
    role = _roles(trace, functions, outermost, launcher)

    named = np.flatnonzero(calls.stream != NULL)
    keys = [
        joined([getattr(activities, column), getattr(calls, column)[named]])
        for column in ("process", "device", "context", "stream")
    ]
    streams = group_ids(*keys)
    examples = last_rows(streams)
    process, device, context, stream_id = (key[examples] for key in keys)
    known = find((trace[Streams].process, trace[Streams].context, trace[Streams].stream), (process, context, stream_id))
    stream = null_where(is_among(activities.direction, MIGRATIONS), streams[: len(activities)])

    # Last first, so that a graph's first node decides.
    call_stream = np.array(scattered(stream[::-1], launcher[::-1], len(calls)))
    call_stream[outermost[named]] = streams[len(activities) :]
    return Program(
        trace=trace,
        strings=trace.strings,
        calls=calls,
        activities=activities,
        functions=functions,
        role=role,
        thread=thread,
        outermost=outermost,
        captured=while_capturing(role, thread),
        call_stream=call_stream,
        launcher=launcher,
        stream=stream,
        stream_kind=take(trace[Streams].kind, known),
        stream_context=group_ids(process, device, context),
        stream_id=stream_id,
    )


def _outermost(calls: Calls, thread: Array) -> Array:
    order = order_by(thread)
    thread, start, end = take(thread, order), take(calls.start, order), take(calls.end, order)
    if (run_starts(thread)[1:] | (start[1:] >= end[:-1])).all():
        return all_rows(len(calls))
    reached = np.roll(running_max(thread, end), 1)
    nested = ~run_starts(thread) & (start < reached) & (end <= reached)
    return scattered(take(order, np.maximum.accumulate(all_rows(len(calls)) * ~nested)), order, len(calls))


def _roles(trace: Trace, functions: Array, outermost: Array, launcher: Array) -> Array:
    calls = trace.calls
    by_name = np.zeros(len(trace.strings), np.int8)
    for name in functions:
        by_name[name] = role_of(trace.strings[name])
    role: Array = take(by_name, calls.name, Role.OTHER) * (outermost == all_rows(len(calls)))
    # Some tracers do not know every function's name. One that launched something is a launch.
    role[launcher[(take(role, launcher) == Role.OTHER)]] = Role.LAUNCH
    return role


def while_capturing(role: Array, group: Array) -> Array:
    """Per call: the last capture call of its group began a capture."""
    switches = np.flatnonzero(is_among(role, (Role.BEGIN_CAPTURE, Role.END_CAPTURE)))
    if not len(switches):
        return np.zeros(len(role), bool)
    last = last_at_or_before(group[switches], switches, group, all_rows(len(role)))
    mask: Array = take(role[switches], last) == Role.BEGIN_CAPTURE
    return mask
