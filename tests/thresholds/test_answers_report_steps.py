"""When steps have no times of their own, and which slow ones show an interval."""

import pytest
from written import FREE, OTHER_FREE, Written
from written_sequences import steady

import gpuwhy


@pytest.mark.parametrize(("overtaking", "has_spread"), [(1, True), (3, False)])
def test_steps_that_end_before_earlier_ones_have_no_spread(overtaking, has_spread):
    written = Written()
    for number in range(20):
        start = 1000 * number
        written.range(f"step {number}", (start, start + 1000))
        is_overtaken = number in (4, 10, 16)[:overtaking]
        written.kernel(
            "k", start, (start + 7, start + (2500 if is_overtaken else 500)), OTHER_FREE if is_overtaken else FREE
        )
    assert (gpuwhy.report(written.trace()).scope.steady_state.spread is not None) == has_spread


@pytest.mark.parametrize(("stray", "every"), [(1_500, 5), (4_000, None)])
def test_a_slightly_slow_step_does_not_hide_the_interval_of_the_worst(stray, every):
    pauses = {5: 10_000, 10: 10_000, 15: 10_000, 12: stray}
    assert steady([(f"step {number}", [pauses.get(number, 0), *"abc"]) for number in range(20)]).slow.every == every
