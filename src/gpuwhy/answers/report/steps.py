"""What a report says of a program's loops and steps: their spread, their kinds, and the time outside them."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from gpuwhy.answers.report.slow_causes import SlowCause, SlowCauses
from gpuwhy.causes.loops.anchors import IRREGULAR_FACTOR
from gpuwhy.causes.loops.loop import Loop, LoopSource
from gpuwhy.causes.loops.steps import ProcessSteps
from gpuwhy.causes.loops.warm_up import slow_turns, usual_times, warm_up_turns
from gpuwhy.causes.path import by_category
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import median
from gpuwhy.columns.types import Integers, Times
from gpuwhy.findings.context import Context
from gpuwhy.findings.finding import WORTH_FIXING
from gpuwhy.platforms.step_names import StepKind
from gpuwhy.support.thresholds import Threshold

_SLOW_STEPS_LISTED = 10
# Steps have no times of their own if this share of them end before an earlier one does, as chunks in several streams
# can. The share is a judgement: from there on, the lower end of their spread would be no time at all.
_OVERLAPPING_SHARE: Threshold[float] = 0.1
# The worst of the slow steps lose at least this share of what the very worst does. The share is a judgement.
_WORST_SHARE: Threshold[float] = 0.25


@dataclass(frozen=True)
class LoopSummary:
    """A loop has `count` turns in the whole trace, and a warm one takes `ns` on average.

    Its `source` is an annotation, whose ranges go by `name`, or a pattern in the launches. A typical turn of the loop
    around it has `count_in_outer` of its turns.
    """

    count: int
    ns: int
    source: LoopSource
    name: str | None
    is_step: bool
    count_in_outer: int | None


@dataclass(frozen=True)
class StepSpread:
    """This is how the times of single steps vary. Eight of ten lie between `low_ns` and `high_ns`."""

    shortest_ns: int
    low_ns: int
    median_ns: int
    high_ns: int
    longest_ns: int


@dataclass(frozen=True)
class StepKindTotal:
    """This adds up the steps of one kind."""

    kind: StepKind
    steps: int
    ns: int


@dataclass(frozen=True)
class SlowStep:
    """A slow step has the number that the program gave it, or else counts from 1 with warm-up.

    It has a `cause` if the slow steps together take enough time to be worth fixing.
    """

    number: int
    start_ns: int
    ns: int
    cause: SlowCause | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class SlowSteps:
    """So many steps are slow, and take `excess_ns` more than usual ones would. The worst may come `every` so many."""

    count: int
    excess_ns: int
    every: int | None
    slowest: tuple[SlowStep, ...]


@dataclass(frozen=True)
class OutsideSteps:
    """This is the trace's time that is no part of the steady state. Its largest part goes to `category`."""

    before_ns: int
    warm_up_steps: int
    warm_up_ns: int
    after_ns: int
    category: str
    category_ns: int


@dataclass(frozen=True)
class ProcessStepTotal:
    """This adds up the warm steps of one process."""

    process: int
    steps: int
    ns: int


@dataclass(frozen=True)
class SteadyState:
    """The steady state is one process's steps after warm-up. Times are totals over those steps.

    `processes` has each process that has steps. The first is the one that all the rest is about.
    """

    steps: int
    wall_ns: int
    gpu_busy_ns: int
    critical_path: dict[str, int]
    baseline_ns: int
    saving_together_ns: int
    gpus: int = field(default=1, kw_only=True)
    gpu_available_ns: int = field(default=0, kw_only=True)
    spread: StepSpread | None = field(default=None, kw_only=True)
    kinds: tuple[StepKindTotal, ...] = field(default=(), kw_only=True)
    slow: SlowSteps | None = field(default=None, kw_only=True)
    outside: OutsideSteps | None = field(default=None, kw_only=True)
    processes: tuple[ProcessStepTotal, ...] = field(default=(), kw_only=True)


def steady_state(
    processes: list[ProcessSteps], context: Context, whole: Scope, baseline_ns: int, saving_together_ns: int
) -> SteadyState:
    """Describe the first process's warm steps, which are the scope of this context."""
    steps = context.scope
    leader, *others = processes
    times = steps.recorded_times
    overlap = do_overlap(times)
    totals = [ProcessStepTotal(leader.process, len(steps), steps.wall_ns), *map(_total_of, others)]
    return SteadyState(
        steps=len(steps),
        wall_ns=steps.wall_ns,
        gpu_busy_ns=steps.gpu_busy_ns,
        critical_path=by_category(steps.pooled_path),
        baseline_ns=baseline_ns,
        saving_together_ns=saving_together_ns,
        gpus=steps.gpus,
        gpu_available_ns=steps.gpu_available_ns,
        spread=None if overlap else _spread(times),
        kinds=_kind_totals(leader, times),
        slow=None if overlap else _slow_steps(leader, context),
        outside=_outside(leader, steps, whole),
        processes=tuple(totals),
    )


def do_overlap(times: Times) -> bool:
    """Tell from what each step or pass adds to the wall time whether they have no times of their own."""
    return bool(np.count_nonzero(times == 0) >= _OVERLAPPING_SHARE * len(times))


def _spread(times: Times) -> StepSpread:
    return StepSpread(*np.percentile(times, (0, 10, 50, 90, 100)).round().astype(int).tolist())


def _total_of(steps: ProcessSteps) -> ProcessStepTotal:
    times = steps.warm_times
    return ProcessStepTotal(steps.process, len(times), int(times.sum()))


def _kind_totals(steps: ProcessSteps, times: Times) -> tuple[StepKindTotal, ...]:
    """Add up the warm steps by kind, the most time first."""
    kinds = steps.warm_kinds
    column = np.array(kinds)
    totals = [StepKindTotal(kind, kinds.count(kind), int(times[column == kind].sum())) for kind in sorted(set(kinds))]
    return tuple(sorted(totals, key=lambda total: -total.ns))


def _slow_steps(steps: ProcessSteps, context: Context) -> SlowSteps | None:
    loop = steps.step
    times = context.scope.recorded_times
    is_slow = slow_turns(times, loop)
    slow = np.flatnonzero(is_slow)
    if not len(slow):
        return None
    excess = (times - usual_times(times, loop))[slow]
    numbers = loop.numbers[steps.warm_up :]
    starts = loop.bounds[steps.warm_up :]
    slowest = slow[np.argsort(-excess, kind="stable")[:_SLOW_STEPS_LISTED]]
    causes = SlowCauses(context, ~is_slow) if excess.sum() >= WORTH_FIXING * times.sum() else None
    listed = tuple(
        SlowStep(int(numbers[turn]), int(starts[turn]), int(times[turn]), cause=causes.of(turn) if causes else None)
        for turn in slowest
    )
    worst = slow[excess >= _WORST_SHARE * excess.max()]
    return SlowSteps(len(slow), int(excess.sum()), _interval(worst), listed)


def _interval(turns: Integers) -> int | None:
    """Return how far apart at least three turns are, if that is always the same and they are not in a row."""
    distances = np.unique(np.diff(turns))
    return int(distances[0]) if len(turns) > 2 and len(distances) == 1 and distances[0] > 1 else None


def _outside(leader: ProcessSteps, steps: Scope, whole: Scope) -> OutsideSteps:
    trace, warm = whole.window, steps.window
    warm_up_start = np.clip(leader.step.bounds[0], trace.start[0], warm.start[0]) if leader.warm_up else warm.start[0]
    before_ns = max(int(warm_up_start - trace.start[0]), 0)
    warm_up_ns = int(warm.start[0] - warm_up_start)
    after_ns = max(int(trace.end[-1] - warm.end[-1]), 0)
    in_steps = by_category(steps.pooled_path)
    outside = {category: ns - in_steps[category] for category, ns in by_category(whole.pooled_path).items()}
    largest = max(outside, key=outside.__getitem__)
    # With several processes, the whole trace's path need not pass through these steps.
    largest_ns = min(max(outside[largest], 0), before_ns + warm_up_ns + after_ns)
    return OutsideSteps(before_ns, leader.warm_up, warm_up_ns, after_ns, largest, largest_ns)


def loop_summaries(steps: ProcessSteps, scope: Scope) -> tuple[LoopSummary, ...]:
    """Describe a process's loops, outermost first, given the scope of its warm steps."""
    place = steps.loops.index(steps.step)
    means = [
        *(float(loop.times[warm_up_turns(scope.graph, loop) :].mean()) for loop in steps.loops[:place]),
        scope.wall_ns / len(scope),
        *(_mean_inner_turn(loop, steps) for loop in steps.loops[place + 1 :]),
    ]
    counts_in_outer = [None, *(inner.count_in(outer) for outer, inner in itertools.pairwise(steps.loops))]
    return tuple(
        LoopSummary(steps.count_of(loop), round(mean), loop.source, loop.name, loop is steps.step, count_in_outer)
        for loop, mean, count_in_outer in zip(steps.loops, means, counts_in_outer, strict=True)
    )


def _mean_inner_turn(loop: Loop, steps: ProcessSteps) -> float:
    """Return the mean of an inner loop's turns in warm steps, less the turns that hold the rest of an outer turn."""
    submits = np.diff(loop.work.submits_before(loop.bounds))
    step_bounds = steps.step.bounds[steps.warm_up :]
    first_step = np.searchsorted(step_bounds, loop.bounds[:-1])
    last_step = np.searchsorted(step_bounds, loop.bounds[1:])
    is_plain = (first_step == last_step) & (first_step > 0) & (submits < IRREGULAR_FACTOR * median(submits))
    return float(loop.times[is_plain].mean()) if is_plain.any() else median(loop.times)
