"""The search for the step that a program repeats, from the order of its launches alone."""

from typing import NamedTuple

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.program import Program
from gpuwhy.causes.scope import Scope, between
from gpuwhy.columns.arrays import all_rows, max_by, min_by, sum_by, take
from gpuwhy.columns.compact import is_constant
from gpuwhy.columns.types import NULL, Floats, Ids, Integers, Mask, Rows
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.ranges import Ranges

# A pattern is a loop once it occurs this often in a row. That twice can be chance is a judgement.
_MIN_REPEATS: Threshold[int] = 3
# A loop is the program's step only if it covers this share of the work. The share is a judgement: a little under half,
# so that a program with two like phases still has a step.
_MIN_COVERAGE: Threshold[float] = 0.4
# Where warm-up leaves fewer than _MIN_REPEATS steps, they must last this share of the run. The share is a judgement:
# two brief steps do not speak for a program.
_FEW_STEPS_SHARE: Threshold[float] = 0.05
# Of the loops that cover at least this share of what the best one does, the one with the shortest step wins. The share
# is a judgement: a small lead in coverage says little, and several steps taken as one make a loop too.
_NEARLY_AS_GOOD: Threshold[float] = 0.9
# A step at the beginning is warm-up if it takes more than this many times the median step. The factor is a judgement
# of how much warm steps vary.
_WARM_FACTOR: Threshold[float] = 1.5
# Loops are looked for around these places in the sequence of calls. They are a judgement: a loop that holds two fifths
# of the calls must pass through one of them, and more lie late than early because programs begin with their set-up.
_PROBES: Threshold[tuple[float, ...]] = (0.5, 0.7, 0.3, 0.9)
# A thread can lead only if the busiest gives work at most this many times as often. The factor is a judgement: it
# admits a training loop's thread beside autograd's, and keeps out one that merely sets up and collects results.
_BUSIEST_FACTOR: Threshold[int] = 10
# Steps that differ may have at most this many times as many calls as one another. The factor is a judgement of how
# much inputs of varying shape change a step.
_UNEVEN_FACTOR: Threshold[int] = 2


class _Loops(NamedTuple):
    """In each of these loops, the tokens from `first` to just before `stop` repeat with this period."""

    period: Integers
    first: Rows
    stop: Rows


def steady_state(graph: Graph) -> Scope | None:
    """Return the repeats of the program's step, less the first ones while they are cold or slow, or None."""
    calls = graph.program.calls
    steps = _find_steps(graph.program)
    if steps is None:
        return None
    steps = _after_warm_up(graph, steps)
    run_ns = calls.end.max() - calls.start[0]
    if len(steps) < _MIN_REPEATS and steps.duration.sum() < _FEW_STEPS_SHARE * run_ns:
        return None
    return between(graph, "steps", None, steps)


def _find_steps(program: Program) -> Ranges | None:
    """Return a range for each repeat of the step, with each ending where the next begins, or None."""
    calls = program.calls
    sequence = _leading_calls(program)
    if len(sequence) < _MIN_REPEATS:
        return None
    tokens = _tokens(program, sequence)
    coverage = _coverage(program, sequence)
    cuts = _exact_repeats(tokens, coverage, program.has_role(*SYNCS)[sequence])
    if cuts is None:
        cuts = _loose_repeats(tokens, coverage)
    if cuts is None:
        return None
    # A step begins with the host code that prepares its first launch.
    first_call = sequence[0]
    bounds = np.where(cuts > 0, calls.end[sequence[cuts - 1]], calls.start[first_call])
    return Ranges.of(
        start=bounds[:-1], end=bounds[1:], process=calls.process[first_call], thread=calls.thread[first_call]
    )


def _after_warm_up(graph: Graph, steps: Ranges) -> Ranges:
    """Leave out the steps before the first that is neither slow nor holds start-up, but no more than half of all."""
    startup_calls = graph.program.calls.start[graph.startup > 0]
    holds_startup = np.searchsorted(startup_calls, steps.end) > np.searchsorted(startup_calls, steps.start)
    is_warm = ~holds_startup & (steps.duration <= _WARM_FACTOR * np.median(steps.duration))
    first_warm = int(is_warm.argmax()) if is_warm.any() else len(steps)
    return steps.rows(np.arange(min(first_warm, len(steps) // 2), len(steps)))


def _leading_calls(program: Program) -> Rows:
    """Return the launches and syncs of one thread, since threads interleave differently in every step."""
    if not program.gives_work.any():
        return all_rows(0)
    is_wanted = program.gives_work | program.has_role(*SYNCS)
    if not is_constant(program.thread):
        is_wanted &= program.thread == _leading_thread(program)
    return np.flatnonzero(is_wanted)


def _leading_thread(program: Program) -> int:
    """Return the thread that gives work over the longest time, among the threads that give enough of it."""
    launches = np.flatnonzero(program.gives_work)
    thread = program.thread[launches]
    start = program.calls.start[launches]
    counts = np.bincount(thread)
    lifetime = max_by(thread, start, len(counts)) - min_by(thread, start, len(counts))
    gives_enough = _BUSIEST_FACTOR * counts >= counts.max()
    return int(np.argmax(np.where(gives_enough, lifetime, NULL)))


def _tokens(program: Program, sequence: Rows) -> Ids:
    """Return what each of these calls is compared by: the name of its activity, or else its own name."""
    activity = take(program.own_activity, sequence)
    names = np.where(activity == NULL, take(program.calls.name, sequence), take(program.activities.name, activity))
    return names.astype(np.int64)


def _coverage(program: Program, sequence: Rows) -> Floats:
    """Return the share of the work that comes before each of these calls, and before their end.

    The share is the mean of the shares of the launches and of their GPU time. Copies count for nothing, so that a loop
    that loads weights is not taken for the step.
    """
    is_launch = program.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH)[sequence]
    gpu_time = sum_by(program.launcher, program.activities.duration, len(program.calls) + 1)[sequence]
    gpu_time[~is_launch] = 0
    launch_share = is_launch / max(int(is_launch.sum()), 1)
    time_share = gpu_time / max(int(gpu_time.sum()), 1)
    return np.concatenate([[0], np.cumsum((launch_share + time_share) / 2)])


def _exact_repeats(tokens: Ids, coverage: Floats, is_sync: Mask) -> Rows | None:
    """Return where each repeat of the best loop starts and where the last one stops, or None if no loop is good."""
    loops = _loops(tokens)
    covered = coverage[loops.stop] - coverage[loops.first]
    if covered.max(initial=0) < _MIN_COVERAGE:
        return None
    is_good = covered >= _NEARLY_AS_GOOD * covered.max()
    best = np.argmin(np.where(is_good, loops.period, len(tokens)))
    period = int(loops.period[best])
    first, stop = int(loops.first[best]), int(loops.stop[best])
    # A sync is the natural end of a step, so the steps are counted back from the loop's last one.
    syncs = np.flatnonzero(is_sync[stop - period : stop])
    if len(syncs):
        stop = stop - period + int(syncs[-1]) + 1
    return np.arange(stop, first - 1, -period)[::-1]


def _loops(tokens: Ids) -> _Loops:
    probes = {int(len(tokens) * share) for share in _PROBES}
    return _Loops(*np.concatenate([np.stack(_loops_through(tokens, probe)) for probe in probes], axis=1))


def _loops_through(tokens: Ids, probe: int) -> _Loops:
    """Return the loops of every period that pass through one place in the tokens, in linear time."""
    periods = all_rows(len(tokens) - probe)[1:]
    # For each period, these count how far from the probe the tokens go on to equal the tokens one period later.
    ahead = _core.prefix_matches(tokens[probe:])[1:]
    behind = _matches_behind(tokens, probe)
    looping = np.flatnonzero(behind + ahead >= (_MIN_REPEATS - 1) * periods)
    period = periods[looping]
    return _Loops(period, first=probe - behind[looping], stop=probe + period + ahead[looping])


def _matches_behind(tokens: Ids, probe: int) -> Integers:
    """Return for each period from 1 how many of the tokens just before the probe equal the tokens one period later."""
    # This searches the reversed tokens for the reversed tokens before the probe. NULL separates the two.
    matches = _core.prefix_matches(np.concatenate([tokens[:probe][::-1], [NULL], tokens[::-1]]))
    # The token before `probe + period` lies at `len(tokens) + 1 - period` in that sequence.
    return matches[len(tokens) : probe + 1 : -1]


def _loose_repeats(tokens: Ids, coverage: Floats) -> Rows | None:
    """Return the places of the rarest token that comes back at even distances, or None.

    This finds steps that differ from one another, as they do with inputs of varying shape.
    """
    names, counts = np.unique(tokens, return_counts=True)
    is_repeated = counts > _MIN_REPEATS
    for name in names[is_repeated][np.argsort(counts[is_repeated], kind="stable")]:
        places = np.flatnonzero(tokens == name)
        distances = np.diff(places)
        is_even = distances.max() <= _UNEVEN_FACTOR * distances.min()
        if is_even and coverage[places[-1]] - coverage[places[0]] >= _MIN_COVERAGE:
            return places
    return None
