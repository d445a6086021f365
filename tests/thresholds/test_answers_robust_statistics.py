"""Series on either side of each threshold of the statistics."""

import numpy as np
import pytest

from gpuwhy.answers.robust_statistics import deviation, drift, median_interval, noise_between, two_modes, warmup_length


def cycling(pattern, count, **replaced):
    """Return `count` values that repeat a pattern. `at_5=900` replaces the value at position 5."""
    values = np.resize(pattern, count)
    for position, value in replaced.items():
        values[int(position.removeprefix("at_"))] = value
    return values


def is_noise(before, shift):
    return shift <= noise_between(before, before + shift)


def test_the_interval_of_twenty_values_is_the_one_in_the_tables_for_95_percent():
    assert median_interval(np.arange(1, 21)) == (10.5, 6, 15)


def test_an_outlier_is_left_out_of_the_spread_only_among_enough_values():
    assert deviation(np.array([100, 101, 102, 103, 900])) < 2
    assert deviation(np.array([100, 101, 102, 900])) > 300


def test_a_very_short_series_has_no_warm_up():
    assert warmup_length(np.array([900, 100, 100, 100])) == 1
    assert warmup_length(np.array([900, 100, 100])) == 0


def test_in_a_noisy_series_a_slow_start_is_warm_up_and_a_late_outlier_is_not():
    assert warmup_length(cycling([900, 1100], 100, at_0=3000, at_1=3000)) == 2
    assert warmup_length(cycling([900, 1100], 100, at_40=50_000)) == 0


def test_in_a_steady_series_an_early_outlier_is_warm_up_and_a_late_one_is_not():
    steady = [1000, 1008, 1000, 992, 1000]
    assert warmup_length(cycling(steady, 100, at_5=1100)) >= 6
    assert warmup_length(cycling(steady, 100, at_40=50_000)) == 0


def test_a_short_series_shows_neither_drift_nor_modes():
    assert drift(np.repeat([1000, 1100], 15)) == pytest.approx(0.1)
    assert drift(np.repeat([1000, 1100], 10)) is None
    assert two_modes(cycling([1000, 1100], 30)) == (1000, 1100)
    assert two_modes(cycling([1000, 1100], 20)) is None


def test_a_slight_drift_is_not_worth_a_warning():
    assert drift(np.repeat([1000, 1030], 30)) == pytest.approx(0.03)
    assert drift(np.repeat([1000, 1005], 30)) is None


def test_a_few_outliers_are_no_mode():
    assert two_modes(np.repeat([1000, 2000], [80, 20])) == (1000, 2000)
    assert two_modes(np.repeat([1000, 2000], [95, 5])) is None


@pytest.mark.parametrize(("strays", "modes"), [(8, (1000, 2000)), (60, None)])
def test_a_few_strays_do_not_join_two_modes_but_a_bridge_of_them_does(strays, modes):
    between = np.linspace(1000, 2000, strays + 2)[1:-1]
    assert two_modes(np.concatenate([np.repeat([1000, 2000], 250), between])) == modes


def test_modes_lie_far_apart_for_their_spread():
    assert two_modes(cycling([990, 1000, 1010, 1190, 1200, 1210], 60)) == (1000, 1200)
    assert two_modes(cycling([990, 1000, 1010, 1050, 1060, 1070], 60)) is None


def test_nearby_steps_of_the_timer_are_no_modes():
    assert two_modes(cycling([500, 700], 60), resolution=50) == (500, 700)
    assert two_modes(cycling([500, 600], 60), resolution=50) is None


def test_groups_of_nearly_the_same_time_are_no_modes():
    assert two_modes(cycling([1000, 1050], 60)) == (1000, 1050)
    assert two_modes(cycling([1000, 1010], 60)) is None


def test_a_shift_of_two_standard_errors_is_noise_and_one_of_five_is_not():
    many = cycling([900, 1100], 100)  # The standard error of the difference is 26.
    assert is_noise(many, shift=52)
    assert not is_noise(many, shift=130)


def test_two_repeats_need_a_larger_shift():
    few = np.array([990, 1010])  # The standard error of the difference is 18.
    assert is_noise(few, shift=90)
    assert not is_noise(few, shift=150)
