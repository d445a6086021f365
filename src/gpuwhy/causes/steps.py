"""Finds the step that a program repeats, from the order of its launches alone."""

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.scope import Scope, between
from gpuwhy.columns.arrays import Array, all_rows, max_by, sum_by, take
from gpuwhy.columns.compact import is_constant
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.trace.tables.ranges import Ranges

_MIN_REPEATS = 3
_MIN_COVERAGE = 0.4
_FEW_STEPS_SHARE = 0.05  # two brief steps do not speak for a program
_NEARLY_AS_GOOD = 0.9
_WARM_FACTOR = 1.5
_PROBES = (0.5, 0.7, 0.3, 0.9)


def steady_state(graph: Graph) -> Scope | None:
    """The repeats of the step, less the first ones while they are cold or slow."""
    program, calls = graph.program, graph.program.calls
    sequence = _leading_thread(graph)
    if len(sequence) < _MIN_REPEATS:
        return None
    activity = take(program.own_activity, sequence)
    tokens = np.where(activity == NULL, take(calls.name, sequence), take(program.activities.name, activity))
    tokens = tokens.astype(np.int64)
    # A step is worth finding by its share of the launches and of the GPU's time, so a loop that loads weights loses.
    is_launch = program.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH)[sequence]
    gpu_time = sum_by(program.launcher, program.activities.duration, len(calls) + 1)[sequence] * is_launch
    weight = is_launch / max(np.count_nonzero(is_launch), 1) + gpu_time / max(gpu_time.sum(), 1)
    coverage = np.concatenate([[0], np.cumsum(weight / 2)])

    starts = _exact_repeats(tokens, coverage, program.has_role(*SYNCS)[sequence])
    if starts is None:
        starts = _loose_repeats(tokens, coverage)
    if starts is None:
        return None
    # A step begins with the host code that prepares its first launch.
    bounds = np.where(starts > 0, calls.end[sequence[starts - 1]], calls.start[sequence[0]])
    steps = Ranges.of(
        start=bounds[:-1], end=bounds[1:], process=calls.process[sequence[0]], thread=calls.thread[sequence[0]]
    )
    cold = np.diff(np.searchsorted(calls.start[graph.startup > 0], bounds)) > 0
    warm = ~cold & (steps.duration <= _WARM_FACTOR * np.median(steps.duration))
    first = min(int(np.argmax(np.append(warm, True))), len(steps) // 2)
    steps = steps.rows(np.arange(first, len(steps)))
    if len(steps) < _MIN_REPEATS and steps.duration.sum() < _FEW_STEPS_SHARE * (calls.end.max() - calls.start[0]):
        return None
    return between(graph, "steps", None, steps)


def _leading_thread(graph: Graph) -> Array:
    """The launches and syncs of one thread, since threads interleave differently in every step."""
    program = graph.program
    launches = np.flatnonzero(program.gives_work)
    if not len(launches):
        return launches
    if is_constant(program.thread):
        return np.flatnonzero(program.gives_work | program.has_role(*SYNCS))
    thread, start = program.thread[launches], program.calls.start[launches]
    counts = np.bincount(thread)
    spans = max_by(thread, start, len(counts)) + max_by(thread, -start, len(counts), -(2**62))
    leader = np.argmax(np.where(10 * counts >= counts.max(), spans, NULL))
    return np.flatnonzero((program.thread == leader) & (program.gives_work | program.has_role(*SYNCS)))


def _exact_repeats(tokens: Array, coverage: Array, is_sync: Array) -> Array | None:
    """Where each repeat starts, and where the last one stops. Of nested loops, the one that covers the most wins."""
    size, found = len(tokens), []
    for probe in {int(size * share) for share in _PROBES}:
        ahead = _core.prefix_matches(tokens[probe:])[1:]
        backwards = _core.prefix_matches(np.concatenate([tokens[:probe][::-1], [NULL], tokens[::-1]]))
        behind = backwards[size : 1 + probe : -1]
        period = 1 + np.flatnonzero(behind + ahead >= (_MIN_REPEATS - 1) * all_rows(size - probe)[1:])
        found.append(np.stack([period, probe - behind[period - 1], probe + period + ahead[period - 1]]))
    period, first, stop = np.concatenate(found, axis=1)
    covered = coverage[stop] - coverage[first]
    if covered.max(initial=0) < _MIN_COVERAGE:
        return None
    best = np.argmin(np.where(covered >= _NEARLY_AS_GOOD * covered.max(), period, size))
    length, begin, end = int(period[best]), int(first[best]), int(stop[best])
    syncs = np.flatnonzero(is_sync[end - length : end])
    if len(syncs):  # the natural end of a step
        end -= length - 1 - int(syncs[-1])
    return np.arange(end, begin - 1, -length)[::-1]


def _loose_repeats(tokens: Array, coverage: Array) -> Array | None:
    """Where steps differ, as with inputs of varying shape: the rarest launch that comes back at even distances."""
    names, counts = np.unique(tokens, return_counts=True)
    for name in names[np.argsort(counts, kind="stable")][np.sort(counts) > _MIN_REPEATS]:
        places = np.flatnonzero(tokens == name)
        distances = np.diff(places)
        if coverage[places[-1]] - coverage[places[0]] >= _MIN_COVERAGE and distances.max() <= 2 * distances.min():
            return places
    return None
