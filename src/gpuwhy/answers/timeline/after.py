"""The timeline that a finding's fix would give, lined up with the recorded one."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.columns.arrays import Array
from gpuwhy.findings.context import Context
from gpuwhy.findings.kind import Problem
from gpuwhy.replay.predict import Edit

_MOST_EVENTS = 60_000
_LAUNCHES_AFTER = 3


@dataclass(frozen=True)
class After:
    """`events` are calls and activities, numbered as in `Events`. `passes` are the scope's instances, now and then."""

    focus: tuple[int, int]
    events: Array
    start: Array
    end: Array
    waiting: Array
    passes: tuple[Array, Array]
    predicted_passes: tuple[Array, Array]


def around_worst(context: Context, problem: Problem) -> tuple[int, int]:
    """The worst call with the host code before it, its work, and a few calls either side."""
    program, call = context.program, problem.worst
    near = np.flatnonzero((program.thread == program.thread[call]) & (program.own_activity >= 0))
    place = int(np.searchsorted(near, call))
    near = np.append(near[max(place - 1, 0) : place + _LAUNCHES_AFTER], call)
    start = min(program.calls.start[near].min(), program.calls.start[call] - context.graph.host_gap[call])
    return int(start), int(max(program.calls.end[near].max(), program.per_call(program.activities.end)[near].max()))


def after_fixing(context: Context, problem: Problem, edits: list[Edit]) -> After:
    graph, nodes = context.graph, context.graph.nodes
    timeline = context.replayer.replay(edits)
    recorded, predicted = context.scope.spans(graph.time), context.scope.spans(timeline.time)
    # Both begin together at the instance that holds the worst call.
    opened = context.scope.opens.recorded
    instance = int(np.argmax(np.where(opened <= graph.time[problem.worst], opened, -1)))
    shift = int(recorded[0][instance] - predicted[0][instance])

    def of_events(time: Array) -> tuple[Array, Array]:
        starts, ends = (nodes.call_starts, nodes.activity_starts), (nodes.call_ends, nodes.activity_ends)
        return np.concatenate([time[part] for part in starts]), np.concatenate([time[part] for part in ends])

    start, end = of_events(timeline.time + shift)
    distance = np.abs(of_events(graph.time)[0] - max(int(recorded[0][instance]), int(graph.time[problem.worst])))
    events = (
        np.sort(np.argpartition(distance, _MOST_EVENTS)[:_MOST_EVENTS])
        if len(start) > _MOST_EVENTS
        else np.arange(len(start))
    )
    own = np.concatenate([graph.overhead, end[nodes.calls :] - start[nodes.calls :]])
    return After(
        focus=(int(recorded[0][instance]), int(recorded[1][instance])),
        events=events,
        start=start[events],
        end=np.maximum(end, start)[events],
        waiting=np.maximum(end - start - own, 0)[events],
        passes=recorded,
        predicted_passes=(predicted[0] + shift, predicted[1] + shift),
    )
