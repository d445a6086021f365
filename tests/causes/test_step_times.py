"""The time of each step, which must add up to what the report says."""

import pytest
from simulated_loops import generation, trace_of, training

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.answers.timeline.step_times import step_times


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("program", [generation, lambda seed: training(seed, reads_loss=False, slow_step=12)])
def test_the_steps_are_those_of_the_report(program, seed):
    trace = trace_of(program(seed))
    steady = gpuwhy.report(trace).scope.steady_state
    steps = step_times(Analysis(trace))
    cold, warm = steps.times[: steps.warm_up], steps.times[steps.warm_up :]
    assert (len(warm), warm.sum()) == (steady.steps, steady.wall_ns)
    assert (len(cold), cold.sum()) == (steady.outside.warm_up_steps, steady.outside.warm_up_ns)
    assert steps.times.min() >= 0
    assert steps.is_slow.sum() == (steady.slow.count if steady.slow else 0)
    for slow in steady.slow.slowest if steady.slow else ():
        place = steps.numbers.tolist().index(slow.number)
        assert steps.times[place] == slow.ns
        assert slow.cause in (None, steps.causes.get(place))
