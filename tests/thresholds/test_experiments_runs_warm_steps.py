import numpy as np
import pytest

from gpuwhy.experiments.runs.warm_steps import Series, is_enough, late_pause, steps_of, warm_steps


def series(milliseconds, request_ends=None):
    durations = (np.array([0, *milliseconds[1:]]) * 1e6).astype(np.int64)
    return Series(durations, "", 0, "step" if request_ends is None else "token", tuple(request_ends or ()))


def steady(count, slow):
    return series([slow.get(number, 10) for number in range(count)])


@pytest.mark.parametrize(("count", "start"), [(10, 3), (30, 6), (60, 10), (1000, 10)])
def test_the_first_steps_are_left_out_even_if_they_look_warm(count, start):
    assert warm_steps(steady(count, {})) == slice(start, count)


def test_a_few_steps_must_be_warm():
    assert warm_steps(steady(7, {})) is None
    assert warm_steps(steady(8, {})) == slice(3, 8)


def test_a_slow_step_is_warm_up_unless_one_like_it_comes_later():
    assert warm_steps(steady(200, {30: 1000, 170: 200})).start == 31
    assert warm_steps(steady(200, {30: 1000, 170: 400, 180: 400})).start == 10


def test_a_one_off_that_hardly_moves_the_mean_is_kept():
    assert warm_steps(steady(1000, {300: 80})).start == 10
    assert warm_steps(steady(1000, {300: 200})).start == 301


@pytest.mark.parametrize(
    ("timed", "step"),
    [
        (steady(60, {1: 2800, 21: 2000}), 22),
        (steady(60, {10: 2000}), 11),
        (steady(60, {9: 2000}), None),
        (steady(60, {}), None),
        (steady(600, dict.fromkeys(range(99, 600, 100), 400)), None),
        (series([10] * 20 + [2000] + [10] * 99, [40, 80, 120]), None),
    ],
    ids=["late", "just-late", "settling", "even", "periodic", "first-request"],
)
def test_only_a_one_off_after_the_settling_steps_is_a_late_pause(timed, step):
    assert late_pause(steps_of(timed, 0)) == step


def test_periodic_work_has_its_true_share_among_hiccups():
    assert warm_steps(steady(390, {99: 90, 199: 110, 299: 110, 140: 25})) == slice(100, 300)
    assert warm_steps(steady(390, {119: 2000, 219: 1500, 319: 2000, 140: 100})) == slice(20, 320)


def test_even_steps_are_timed_for_a_while():
    assert not is_enough(steady(150, {}), 0)
    assert is_enough(steady(170, {}), 0)
    assert not is_enough(steady(170, {}), 200)


def test_uneven_steps_are_timed_for_longer_but_not_for_ever():
    assert is_enough(series([9, 11] * 100), 0)
    assert not is_enough(series([7, 13] * 100), 0)
    assert not is_enough(series([70, 130] * 30), 0)
    assert is_enough(series([70, 130] * 40), 0)


def test_tokens_are_timed_for_two_warm_requests_unless_those_take_too_long():
    assert not is_enough(series([100] * 100, [40, 80]), 0)
    assert is_enough(series([100] * 130, [40, 80, 120]), 0)
    assert not is_enough(series([100] * 200, []), 0)
    assert is_enough(series([100] * 220, []), 0)
