"""The stretches of host code in a scope: which thread each is on, and whether it lies on the critical path."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.categories import Category
from gpuwhy.causes.edges import WAKING
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.host.sampled import ThreadSamples
from gpuwhy.causes.host.tracks import Line
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import find, is_among, last_at_or_before, mask_of, take
from gpuwhy.columns.table import Table, number, time
from gpuwhy.columns.types import NEVER, NULL, Ids, Mask, Rows, Times
from gpuwhy.trace.tables.samples import Samples


@dataclass(frozen=True, eq=False)
class Stretches(Table):
    """Each row is host code on one thread."""

    start: Times = time("Its start, as a position on the line")
    end: Times = time("Its end, as a position on the line")
    call: Rows = number("int32", "The call that it leads up to, if any")
    is_critical: Mask = number("bool", "Whether it lies on the critical path")


def start_within(scope: Scope, calls: Rows, length: Times) -> Times:
    """Return when so much time before each of these calls begins, or else when the scope opens, if that is later."""
    made = scope.graph.program.calls
    windows = scope.windows
    end = made.start[calls]
    window = last_at_or_before(windows.process, windows.start, scope.owners(made.process[calls]), end)
    return np.clip(take(windows.start, window, NEVER), end - length, end)


def host_stretches(scope: Scope, calls: Rows, line: Line) -> Stretches:
    """Return the host code before these calls, and that with which the critical path ends an instance."""
    graph = scope.graph
    program = graph.program
    path = scope.critical_path(graph.timeline)  # `recorded_path` would keep it, and it is large.
    is_host_code = path.category == Category.HOST_CODE
    before_a_call = is_host_code & (path.node >= 0) & (path.node < graph.nodes.calls)
    is_critical = mask_of(path.node[before_a_call], graph.nodes.calls)
    start = line.at(program.thread[calls], start_within(scope, calls, graph.host_gap[calls]))
    end = line.at(program.thread[calls], program.calls.start[calls])
    leading = Stretches.of(start=start, end=end, call=calls, is_critical=is_critical[calls])

    closes = np.flatnonzero(is_host_code & (path.node == NULL))
    closed_at = scope.windows.end[path.walk[closes]]
    instance = find((scope.process, scope.recorded_spans[1]), (scope.windows.process[path.walk[closes]], closed_at))
    end = line.at(_threads_at_work(graph, scope.closes.before[instance]), closed_at)
    following = scope.closes.after[instance]
    closing = Stretches.of(start=end - path.length[closes], end=end, call=following, is_critical=True)
    return Stretches.join([leading, closing])


def on_working_threads(
    stretches: Stretches, scope: Scope, line: Line, samples: ThreadSamples, next_named: Callable[[Times], Times]
) -> Stretches:
    """Give the start of each stretch that follows a hand-off to the thread that had not yet handed off.

    The thread that makes the next call sleeps until some moment in between, which its samples show. Without samples,
    that moment is taken to be when it next opens a range or a span, which `next_named` gives.
    """
    graph = scope.graph
    program = graph.program
    rows = np.flatnonzero(is_among(take(graph.timeline.via, stretches.call), WAKING))
    handed = stretches.rows(rows)
    sleeper = line.thread(handed.start)
    waker = _threads_at_work(graph, graph.timeline.previous[handed.call])
    asleep_until = line.at(sleeper, take(program.trace[Samples].end, samples.lasting.at(handed.start), 0))
    woke = np.where(take(samples.is_sampled, sleeper, False), asleep_until, next_named(handed.start))
    woke = np.clip(woke, handed.start, handed.end)

    shift = (waker - sleeper) * line.stride
    wakers = Stretches.of(
        start=handed.start + shift, end=woke + shift, call=handed.call, is_critical=handed.is_critical
    )
    start = np.array(stretches.start)
    start[rows] = woke
    both = Stretches.join([Stretches.of(**stretches.columns() | {"start": start}), wakers])
    return _disjoint(both.rows(both.end > both.start))


def _threads_at_work(graph: Graph, after: Rows) -> Ids:
    """Return the thread that goes on with the program after each of these nodes."""
    program = graph.program
    call = graph.nodes.call_of(after)
    if program.trace.origin.tracer.records_waits:
        return take(program.thread, call)
    # Threads that only copy are the runtime's, and sleep again at once. The program goes on in the one that launches.
    call = np.where(call == NULL, take(program.launcher, graph.nodes.activity_of(after), 0), call)
    launches = np.flatnonzero(program.is_launch)
    process = program.calls.process
    last_launch = take(launches, last_at_or_before(process[launches], launches, take(process, call), call))
    return take(program.thread, np.where(last_launch == NULL, call, last_launch))


def _disjoint(stretches: Stretches) -> Stretches:
    """Sort stretches, and cut off what an earlier one covers. A thread that wakes several others has such overlaps."""
    stretches = stretches.rows(np.lexsort((~stretches.is_critical, stretches.start)))
    covered = np.concatenate([[0], np.maximum.accumulate(stretches.end)])[:-1]
    stretches = Stretches.of(**stretches.columns() | {"start": np.maximum(stretches.start, covered)})
    return stretches.rows(stretches.end > stretches.start)
