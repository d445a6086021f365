"""The width of a prediction's range where nothing is in doubt. Times are microseconds."""

import pytest
from written import Written

import gpuwhy
from gpuwhy.replay.predict import prediction_from


def test_the_range_holds_a_run_that_differs_by_one_percent_and_not_by_five():
    w = Written()
    w.kernel("k", 0, (7, 1000))
    result = gpuwhy.whatif(w.trace())
    assert 950_000 < result.low_ns < 990_000
    assert 1_010_000 < result.high_ns < 1_050_000


@pytest.mark.parametrize(("saving", "low", "high"), [(40, 30, 50), (400, 380, 420)])
def test_a_small_saving_gets_a_range_in_proportion_and_a_large_one_gets_the_noise(saving, low, high):
    prediction = prediction_from(baselines=[1000 * (1000 + saving)], walls=[1000 * 1000])
    assert (prediction.saving_low_ns, prediction.saving_high_ns) == (1000 * low, 1000 * high)
