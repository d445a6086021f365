"""Which steps are warm-up, and which are slow. A warm step of three launches takes about 330 µs."""

import pytest
from written_sequences import steady


def with_pauses(pauses):
    return steady([(f"step {number}", [pause, *"abc"]) for number, pause in enumerate(pauses)])


@pytest.mark.parametrize(("pause", "warm_up"), [(100, 0), (250, 1)])
def test_a_slow_first_step_is_warm_up(pause, warm_up):
    assert with_pauses([pause, 0, 0, 0, 0, 0]).outside.warm_up_steps == warm_up


@pytest.mark.parametrize(("pause", "slow"), [(1_000, None), (2_000, [5])])
def test_among_steps_that_vary_a_slow_one_must_stand_out(pause, slow):
    state = with_pauses([200, 0, 400, 0, 400, pause, 200, 0, 400, 200, 0])
    assert (state.slow and [step.number for step in state.slow.slowest]) == slow
