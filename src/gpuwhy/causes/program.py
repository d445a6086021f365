"""A trace's records joined up: who called what, in which stream, and which activity came of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.trace.arrays import (
    NULL,
    Array,
    distinct,
    find,
    first_at_or_after,
    group_ids,
    last_at_or_before,
    mask_of,
    max_by,
    previous_in_group,
    run_starts,
    running_max,
    take,
)
from gpuwhy.trace.model import Trace
from gpuwhy.trace.roles import SUBMITS, SYNCS, Role, role_of
from gpuwhy.trace.schema import Activities, ActivityKind, Calls, Direction


@dataclass(frozen=True, eq=False)
class Program:
    """Threads, streams and contexts are numbered from 0 across all processes. Calls are issued in row order."""

    trace: Trace
    strings: tuple[str, ...]
    calls: Calls
    activities: Activities  # the trace's, then inferred host functions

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
        return take(mask_of(np.array(roles), len(Role)), self.role)

    @cached_property
    def is_outermost(self) -> Array:
        mask: Array = self.outermost == np.arange(len(self.calls))
        return mask

    @cached_property
    def previous_call(self) -> Array:
        """The outermost call before each outermost call on its thread."""
        return np.where(self.is_outermost, previous_in_group(np.where(self.is_outermost, self.thread, NULL)), NULL)

    @cached_property
    def next_call(self) -> Array:
        followed = np.flatnonzero(self.previous_call != NULL)
        return max_by(self.previous_call[followed], followed, len(self.calls))

    @cached_property
    def own_activity(self) -> Array:
        """The last activity that each call launched."""
        launched = np.flatnonzero(self.launcher != NULL)
        return max_by(self.launcher[launched], launched, len(self.calls))

    @cached_property
    def in_graph(self) -> Array:
        """Per activity: it is a node of a graph launch."""
        launched_as_graph = take(self.role, self.launcher) == Role.GRAPH_LAUNCH
        mask: Array = launched_as_graph & (self.activities.kind != ActivityKind.GRAPH)
        return mask

    @cached_property
    def is_passive(self) -> Array:
        """Per call: its thread neither submits work nor waits for any, as a watchdog that only polls."""
        return ~mask_of(self.thread[self.has_role(*SUBMITS, *SYNCS)], len(self.calls))[self.thread]

    @cached_property
    def caller_stream(self) -> Array:
        """Per call: the stream that its thread last sent work to, or else will send work to next."""
        senders, everyone = np.flatnonzero(self.own_activity != NULL), np.arange(len(self.calls))
        sender = last_at_or_before(self.thread[senders], senders, self.thread, everyone)
        early = np.flatnonzero(sender == NULL)
        sender[early] = first_at_or_after(self.thread[senders], senders, self.thread[early], early)
        return take(self.call_stream[senders], sender)

    def per_call(self, values: Array, missing: int = NULL) -> Array:
        """A column of the activities, for the activity of each call."""
        return take(values, self.own_activity, missing)

    def host_memory(self) -> Array:
        """Per activity: the kind of the host's side of an upload or download."""
        activities = self.activities
        sides = [activities.direction == Direction.UPLOAD, activities.direction == Direction.DOWNLOAD]
        return np.select(sides, [activities.source_memory, activities.target_memory], NULL)


def join_records(trace: Trace) -> Program:
    calls, activities = trace.calls, trace.activities
    thread = group_ids(calls.process, calls.thread)
    outermost = _outermost(calls, thread)
    launcher = find((calls.process, calls.correlation), (activities.process, activities.correlation))
    launcher = take(outermost, np.where(activities.correlation == NULL, NULL, launcher))
    role = _roles(trace, outermost, launcher)

    named = np.flatnonzero(calls.stream != NULL)
    keys = [
        np.concatenate([getattr(activities, column), getattr(calls, column)[named]])
        for column in ("process", "device", "context", "stream")
    ]
    streams = group_ids(*keys)
    examples = max_by(streams, np.arange(len(streams)), int(streams.max(initial=NULL)) + 1)
    process, device, context, stream_id = (key[examples] for key in keys)
    known = find((trace.streams.process, trace.streams.context, trace.streams.stream), (process, context, stream_id))
    stream = np.where(activities.direction >= Direction.MANAGED_UPLOAD, NULL, streams[: len(activities)])

    call_stream = np.full(len(calls), NULL)
    launched = np.flatnonzero(launcher != NULL)[::-1]  # last first, so that a graph's first node decides
    call_stream[launcher[launched]] = stream[launched]
    call_stream[outermost[named]] = streams[len(activities) :]
    return Program(
        trace=trace,
        strings=trace.strings,
        calls=calls,
        activities=activities,
        role=role,
        thread=thread,
        outermost=outermost,
        captured=while_capturing(role, thread),
        call_stream=call_stream,
        launcher=launcher,
        stream=stream,
        stream_kind=take(trace.streams.kind, known),
        stream_context=group_ids(process, device, context),
        stream_id=stream_id,
    )


def _outermost(calls: Calls, thread: Array) -> Array:
    order = np.argsort(thread, kind="stable")
    reached = np.roll(running_max(thread[order], calls.end[order]), 1)
    nested = ~run_starts(thread[order]) & (calls.start[order] < reached) & (calls.end[order] <= reached)
    outermost = np.empty(len(calls), np.int64)
    outermost[order] = order[np.maximum.accumulate(np.where(nested, 0, np.arange(len(calls))))]
    return outermost


def _roles(trace: Trace, outermost: Array, launcher: Array) -> Array:
    calls = trace.calls
    by_name = np.zeros(len(trace.strings), np.int8)
    for name in distinct(calls.name):
        by_name[name] = role_of(trace.strings[name])
    role = np.where(outermost == np.arange(len(calls)), by_name[calls.name], Role.OTHER).astype(np.int8)
    # Some tracers do not know every function's name. One that launched something is a launch.
    launchers = launcher[launcher != NULL]
    role[launchers] = np.where(role[launchers] == Role.OTHER, Role.LAUNCH, role[launchers])
    return role


def while_capturing(role: Array, group: Array) -> Array:
    """Per call: the last capture call of its group began a capture."""
    switches = np.flatnonzero((role == Role.BEGIN_CAPTURE) | (role == Role.END_CAPTURE))
    last = last_at_or_before(group[switches], switches, group, np.arange(len(role)))
    mask: Array = take(role[switches], last) == Role.BEGIN_CAPTURE
    return mask
