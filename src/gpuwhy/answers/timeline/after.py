"""The timeline that a finding's fix would give, lined up with the recorded one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import Nodes
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.types import NULL, Rows, Times
from gpuwhy.findings.context import Context
from gpuwhy.findings.kind import Problem

# A prediction has this many times the events of its instance, within these limits, since it takes room in the page.
_INSTANCES_SHOWN = 5
_FEWEST_EVENTS = 4_000
_MOST_EVENTS = 40_000
_MOST_INSTANCES = 1_000
_LAUNCHES_SHOWN = 3  # A finding's view has this many launches from its worst call on, and one from before it.


@dataclass(frozen=True)
class PredictedEvents:
    """This is the part of a predicted timeline that is nearest to one instance of a scope, which `focus` spans.

    `events` are calls and activities, numbered as in `Events`, and the three columns after it are about those. They
    hold all of the instance unless it `is_cut`. `passes` and `predicted_passes` have the starts and the ends of the
    instances around it.
    """

    focus: tuple[int, int]
    is_cut: bool
    events: Rows
    start: Times
    end: Times
    waiting: Times
    passes: tuple[Times, Times]
    predicted_passes: tuple[Times, Times]


def around_worst(context: Context, problem: Problem) -> tuple[int, int]:
    """Return the start and end of a view of the worst call, the host code before it, and the launches around it."""
    program = context.program
    calls = program.calls
    worst = problem.worst
    launches = np.flatnonzero((program.thread == program.thread[worst]) & (program.own_activity != NULL))
    place = int(np.searchsorted(launches, worst))
    shown = np.concatenate([launches[max(place - 1, 0) : place + _LAUNCHES_SHOWN], [worst]])
    start = min(calls.start[shown].min(), calls.start[worst] - context.graph.host_gap[worst])
    end = max(calls.end[shown].max(), program.per_call(program.activities.end)[shown].max())
    return int(start), int(end)


def turns(scope: Scope, time: Times) -> tuple[Times, Times]:
    """Return the start and end of each instance. Where the host runs ahead, one starts when the last has ended."""
    opens, closes = scope.spans(time)
    order = np.argsort(opens, kind="stable")
    start, end = opens.copy(), closes.copy()
    end[order] = np.maximum.accumulate(closes[order])
    start[order[1:]] = np.maximum(opens[order[1:]], end[order[:-1]])
    return start, end


def typical_call(context: Context, calls: Rows, timelines: Sequence[Times]) -> int:
    """Choose the first of these calls in the instance whose length is nearest to the mean in all the timelines."""
    lengths = [end - start for start, end in (turns(context.scope, time) for time in timelines)]
    deviation = np.sum([np.abs(length - length.mean()) for length in lengths], axis=0)
    return int(calls[np.argmin(deviation[_instances_of(context, calls)])])


def _instances_of(context: Context, calls: Rows) -> Rows:
    made = context.program.calls
    return np.maximum(context.scope.last_opened(made.process[calls], made.start[calls]), 0)


def recorded_turn(context: Context, call: int) -> tuple[int, int]:
    """Return the start and end of the instance that has this call."""
    (instance,) = _instances_of(context, np.array([call]))
    start, end = turns(context.scope, context.graph.time)
    return int(start[instance]), int(end[instance])


def predicted_events(context: Context, call: int, time: Times) -> PredictedEvents:
    """Shift the nodes' predicted times, so that the call's instance starts when it did in the recording."""
    graph = context.graph
    nodes = graph.nodes
    (instance,) = _instances_of(context, np.array([call]))
    recorded_start, recorded_end = turns(context.scope, graph.time)
    opens, closes = int(recorded_start[instance]), int(recorded_end[instance])
    predicted_start, predicted_end = turns(context.scope, time)
    shift = opens - int(predicted_start[instance])

    recorded = _starts(nodes, graph.time)
    is_within = (recorded >= opens) & (recorded < closes)
    within = int(is_within.sum())
    middle = (opens + closes) // 2 if within <= _MOST_EVENTS else max(opens, int(recorded[call]))
    events = _nearest(recorded, middle, min(max(_INSTANCES_SHOWN * within, _FEWEST_EVENTS), _MOST_EVENTS))
    start = _starts(nodes, time)[events] + shift
    end = _ends(nodes, time)[events] + shift
    is_call = events < nodes.calls
    waiting = np.zeros(len(events), np.int64)
    waiting[is_call] = np.maximum((end - start)[is_call] - graph.overhead[events[is_call]], 0)
    near = _nearest(recorded_start, opens, _MOST_INSTANCES)
    return PredictedEvents(
        focus=(opens, int(predicted_end[instance]) + shift),
        is_cut=within > _MOST_EVENTS,
        events=events,
        start=start,
        end=np.maximum(end, start),
        waiting=waiting,
        passes=(recorded_start[near], recorded_end[near]),
        predicted_passes=(predicted_start[near] + shift, predicted_end[near] + shift),
    )


def _starts(nodes: Nodes, time: Times) -> Times:
    """Return the start of each call and then of each activity, given the time of each node."""
    return np.concatenate([time[nodes.call_starts], time[nodes.activity_starts]])


def _ends(nodes: Nodes, time: Times) -> Times:
    """Return the end of each call and then of each activity, given the time of each node."""
    return np.concatenate([time[nodes.call_ends], time[nodes.activity_ends]])


def _nearest(start: Times, time: int, count: int) -> Rows:
    """Return the rows of so many starts, choosing those nearest to a time."""
    if len(start) <= count:
        return np.arange(len(start))
    return np.sort(np.argpartition(np.abs(start - time), count)[:count])
