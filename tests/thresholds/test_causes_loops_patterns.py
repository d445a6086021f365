"""Which of several loops is the step."""

import pytest
from written_sequences import loops, steps, unique

LAYER = unique("layer", 8)


@pytest.mark.parametrize(("repeats", "found"), [(5, None), (8, 8)])
def test_a_loop_that_holds_little_of_the_work_is_no_step(repeats, found):
    assert steps([*unique("before", 10), *"ab" * repeats, *unique("after", 10)]) == found


@pytest.mark.parametrize(("long_kernel", "found"), [(10_000, None), (4_000, 30)])
def test_many_launches_with_little_of_the_gpus_time_are_no_step(long_kernel, found):
    assert steps(["long", "sync", *"ab" * 30], {"long": long_kernel}) == found


def test_loops_with_turns_of_clearly_different_sizes_are_both_kept():
    assert loops(["embed", *"abcd" * 5, "head"] * 5) == [5, 25]


def test_anchors_of_one_loop_are_not_taken_for_two():
    """A kernel that the first steps lack would otherwise be a loop of its own, which ends up ahead of the true one."""
    assert steps([*LAYER * 6, *[*LAYER, "new"] * 14]) == 20


@pytest.mark.parametrize(("checks", "found"), [(1, 4 * 40), (3, 4)])
def test_a_kernel_every_so_many_steps_makes_no_step_of_them_all(checks, found):
    assert steps([*LAYER * 40, *unique("check", checks)] * 4) == found


@pytest.mark.parametrize(("kernels", "found"), [(4, 5), (5, 20)])
def test_a_sync_every_so_many_turns_makes_a_step_only_of_small_ones(kernels, found):
    assert steps([*LAYER[:kernels] * 4, "sync"] * 5) == found


@pytest.mark.parametrize(("logging", "found"), [(1, 20), (3, 5)])
def test_turns_that_meet_the_host_are_steps_if_little_else_goes_on(logging, found):
    assert steps([*["upload", *LAYER] * 4, *unique("log", logging)] * 5) == found


@pytest.mark.parametrize(("turns", "found"), [(14, 3), (18, 54)])
def test_many_turns_that_meet_the_host_are_steps(turns, found):
    assert steps([*["upload", *LAYER] * turns, *unique("check", 6)] * 3) == found


@pytest.mark.parametrize(("others", "found"), [(60, 54), (160, 3)])
def test_those_turns_must_make_up_the_outer_loop(others, found):
    assert steps([*["upload", *LAYER] * 18, *unique("other", others)] * 3) == found


def test_layers_that_sync_are_no_steps_where_there_are_more_steps_than_layers():
    assert steps(["embed", *[*LAYER, "sync"] * 16, *unique("head", 4)] * 18) == 18


def test_one_long_turn_does_not_make_a_burst_of_tiny_launches_the_step():
    assert steps(["set_up", *"a" * 30, "long", *"a" * 30], {"set_up": 20_000, "long": 20_000}) is None
