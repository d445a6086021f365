"""The statistics, on seeded samples with known answers."""

import numpy as np
import pytest

from gpuwhy.answers.robust_statistics import (
    drift,
    estimate,
    median_interval,
    noise_between,
    shift_noise,
    two_modes,
    warmup_length,
)

SEEDS = range(30)


def steady(seed, count=300, spread=0.01):
    return 10_000 * np.random.default_rng(seed).lognormal(0, spread, count)


@pytest.mark.parametrize("count", [6, 9, 20, 100, 1000])
def test_the_interval_holds_the_true_median_95_times_in_100(count):
    intervals = map(median_interval, np.random.default_rng(count).lognormal(0, 1, (2000, count)))
    assert 0.94 <= np.mean([interval.low <= 1 <= interval.high for interval in intervals]) <= 0.98


@pytest.mark.parametrize("seed", SEEDS)
def test_warm_up_is_cut_and_outliers_move_nothing(seed):
    values = steady(seed)
    values[:40] *= 1.25
    values[[150, 151, 280]] *= 50
    length = warmup_length(values)
    assert 40 <= length <= 100
    assert estimate(values[length:]).median_ns == pytest.approx(10_000, rel=0.003)


def test_a_series_that_was_warm_from_the_start_loses_little():
    assert np.median([warmup_length(steady(seed)) for seed in SEEDS]) < 10
    assert warmup_length(np.full(50, 1024)) == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_two_modes_and_drift_are_seen_only_where_they_are(seed):
    rng = np.random.default_rng(seed)
    values = steady(seed)
    mixed = values * np.where(rng.random(len(values)) < 0.3, 1.2, 1)
    assert two_modes(mixed) == pytest.approx((10_000, 12_000), rel=0.01)
    assert drift(values * np.linspace(1, 1.12, len(values))) == pytest.approx(0.08, abs=0.01)
    for sound in (values, steady(seed, spread=0.4), values * np.where(rng.random(len(values)) < 0.03, 9, 1)):
        assert two_modes(sound) is None
    assert drift(values) is None
    assert two_modes(np.repeat([1024, 1056], 50), resolution=32) is None


@pytest.mark.parametrize("count", [3, 5, 30])
def test_noise_is_rarely_taken_for_change(count):
    pairs = [(steady(seed, count), steady(1000 + seed, count)) for seed in range(500)]
    assert np.mean([abs(np.median(a) - np.median(b)) > noise_between(a, b) for a, b in pairs]) < 0.03
    assert np.mean([abs(np.median(a) - np.median(1.1 * b)) > noise_between(a, b) for a, b in pairs]) > 0.9


@pytest.mark.parametrize("count", [8, 15, 40])
def test_a_shift_by_chance_rarely_exceeds_the_noise_by_ranks(count):
    series = np.random.default_rng(count).lognormal(0, 0.3, (300, 2, count))
    alarms = [abs(np.median(np.subtract.outer(b, a))) > shift_noise(a, b) for a, b in series]
    assert sum(alarms) <= 3


def test_slow_outliers_do_not_hide_a_shift_from_the_noise_by_ranks():
    before = np.linspace(100, 101, 12)
    after = np.array([102, 103, 104, 105, 106, 112, 118, 124, 130, 136, 142, 148])
    assert shift_noise(before, after) < np.median(after) - np.median(before) < noise_between(before, after)
    assert shift_noise(before[:4], after[:4]) is None
