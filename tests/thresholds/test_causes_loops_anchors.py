"""What makes a call an anchor, and its repeats a loop."""

import pytest
from written_sequences import loops, steps, unique


@pytest.mark.parametrize(("repeats", "found"), [(2, None), (3, 3)])
def test_twice_is_no_loop(repeats, found):
    assert steps("abc" * repeats) == found


@pytest.mark.parametrize(("others", "found"), [(12, [4, 16]), (40, [4])])
def test_an_inner_loop_must_hold_a_fair_share_of_the_work(others, found):
    assert loops([*"ab" * 4, *unique("other", others)] * 4) == found


def test_a_turn_that_holds_an_outer_loops_work_adds_nothing_to_the_inner_loops_share():
    """The layers would hold all the work, and not a seventh, if their long turns counted."""
    assert loops([*"abc" * 4, *unique("other", 22), *"pqr" * 4, *unique("rest", 22)] * 4) == [4]


@pytest.mark.parametrize(("changing", "found"), [(2, 6), (4, None)])
def test_most_of_a_turn_must_be_like_the_next(changing, found):
    turns = [[*unique("same", 10 - changing)] for _ in range(6)]
    words = [word for number, turn in enumerate(turns) for word in (*unique(f"new{'x' * number}", changing), *turn)]
    assert steps(words) == pytest.approx(found, abs=1) if found else steps(words) is None


def test_kernels_that_differ_only_in_their_numbers_are_alike():
    words = [word for size in range(6) for word in ("embed", *(f"gemm_{size}x{tile}" for tile in range(9)), "loss")]
    assert steps(words) == 6


def test_the_anchor_with_turns_of_one_size_wins_if_it_has_nearly_as_much_work():
    """The kernel "a" comes twice in every fourth step, and in a break that leaves the other anchors one long turn."""
    step = ["upload", "a", *unique("k", 18)]
    half = [*step * 3, *step[:10], "a", *step[10:]] * 25
    assert steps([*half, *[*unique("other", 15), "a"] * 2, *half]) in (199, 200)


def test_an_anchor_that_every_kind_of_step_has_wins_though_its_turns_vary():
    forward = ["upload", *unique("forward", 2)]
    training = [*forward, *unique("update", 17)]
    assert steps([*training * 20, *forward * 20, *training * 20]) == 60


@pytest.mark.parametrize("step", ["aabbbcc", "abcabcb", "abcbacb", "abcbabc"])
def test_a_kernel_that_comes_twice_a_turn_is_no_anchor(step):
    assert steps([*[*step * 30, "sync"] * 4]) == 120


def test_turns_of_random_sizes_have_no_rhythm():
    counts = [8, 9, 8, 12, 10, 12, 9, 11, 13, 8, 10, 14, 9, 8]
    assert steps([word for count in counts for word in (*unique("assemble", 4), *"abc" * count)]) in (13, 14)


def test_the_sample_of_turns_does_not_fall_in_step_with_an_outer_loop():
    assert loops([*"a" * 20, "sync"] * 8) == [8, 160]
