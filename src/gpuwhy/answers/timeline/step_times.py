"""The time of every step, warm-up included, and what differed in the slow ones; or that of a range's every pass."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.report.slow_causes import SlowCause, SlowCauses
from gpuwhy.answers.report.steps import do_overlap
from gpuwhy.causes.loops.steps import ProcessSteps
from gpuwhy.causes.loops.warm_up import slow_turns, usual_times
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import distinct, median
from gpuwhy.columns.types import Integers, Mask, Times
from gpuwhy.findings.context import Context
from gpuwhy.platforms.step_names import StepKind

# Finding a step's cause goes over the whole graph, so a large trace gets fewer, though never fewer than its report.
_FEWEST_CAUSES, _MOST_CAUSES = 10, 100
_NODES_FOR_CAUSES = 10_000_000


@dataclass(frozen=True, eq=False)
class StepTimes:
    """Step i counts for the `times[i]` up to `ends[i]`, when its work is done. The first `warm_up` steps are cold.

    `usual` has the median of the warm steps of each step's kind. `causes` has those of the slowest steps, by place.
    """

    unit: Literal["step", "pass"]
    numbers: Integers
    kinds: tuple[StepKind, ...] | None
    ends: Times
    times: Times
    warm_up: int
    usual: Times
    is_slow: Mask
    causes: dict[int, SlowCause]


def pass_times(scope: Scope) -> StepTimes | None:
    """Return the passes of a range, if several follow one another. As in its report, none counts as cold or slow."""
    times = scope.recorded_times
    if len(scope) < 2 or len(distinct(scope.process)) > 1 or do_overlap(times):
        return None
    return StepTimes(
        unit="pass",
        numbers=np.arange(1, len(times) + 1),
        kinds=None,
        ends=np.maximum.accumulate(scope.recorded_spans[1]),
        times=times,
        warm_up=0,
        usual=np.full(len(times), median(times)),
        is_slow=np.zeros(len(times), bool),
        causes={},
    )


def step_times(analysis: Analysis) -> StepTimes | None:
    """Return the steps that the verdict is about, if several follow one another."""
    scope = analysis.steps()
    if scope is None or len(analysis.steps_by_process[0].step) < 2 or do_overlap(scope.recorded_times):
        return None
    steps = analysis.steps_by_process[0]
    loop, warm_up = steps.step, steps.warm_up
    times = scope.recorded_times
    usual, is_slow = usual_times(times, loop), slow_turns(times, loop)
    causes = _causes(analysis.context(scope), times - usual, is_slow)
    cold_bounds = _bounds_of_warm_up(steps, scope, analysis.scope())
    return StepTimes(
        unit="step",
        numbers=loop.numbers,
        kinds=loop.kinds,
        ends=np.concatenate([cold_bounds[1:], np.maximum.accumulate(scope.recorded_spans[1])]),
        times=np.concatenate([np.diff(cold_bounds), times]),
        warm_up=warm_up,
        usual=np.pad(usual, (warm_up, 0)),
        is_slow=np.pad(is_slow, (warm_up, 0)),
        causes={warm_up + step: cause for step, cause in causes.items()},
    )


def _bounds_of_warm_up(steps: ProcessSteps, warm: Scope, whole: Scope) -> Times:
    """Cut the time that a report gives to warm-up where the GPU had done each step's work."""
    loop = steps.step
    bounds = np.array(loop.work.caught_up_with(loop.bounds[: steps.warm_up + 1]))
    bounds[0] = loop.bounds[0]
    bounds[-1] = warm.window.start[0]
    clipped: Times = np.clip(bounds, whole.window.start[0], warm.window.start[0])
    return clipped


def _causes(context: Context, excess: Times, is_slow: Mask) -> dict[int, SlowCause]:
    slow = np.flatnonzero(is_slow)
    if not len(slow):
        return {}
    most = np.clip(_NODES_FOR_CAUSES // context.graph.nodes.count, _FEWEST_CAUSES, _MOST_CAUSES)
    slowest = slow[np.argsort(-excess[slow], kind="stable")[:most]]
    causes = SlowCauses(context, ~is_slow)
    return {step: cause for step in slowest.tolist() if (cause := causes.of(step))}
