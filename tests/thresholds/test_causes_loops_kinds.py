"""When steps are of different kinds."""

import pytest
from written_sequences import steady, unique


def kinds(words, lengths=None):
    return {total.kind: total.steps for total in steady(words, lengths).kinds}


@pytest.mark.parametrize(("new", "found"), [(4, {}), (6, {"usual": 20, "other": 6})])
def test_a_step_of_mostly_other_kernels_is_of_another_kind(new, found):
    usual = [*unique("k", 10), "sync"]
    other = [*unique("new", new), *usual[new:]]
    assert kinds([*usual * 10, *other * 6, *usual * 10]) == found


def requests(decodes):
    decode = ["embed", "attention", "gemv", *unique("k", 6), "sync"]
    prefill = ["embed", "attention", "gemm", *unique("k", 6), "sync"]
    return [*decode, *[*prefill, *decode * decodes] * 3]


@pytest.mark.parametrize(("product", "found"), [(15, {}), (30, {"decode": 31, "prefill": 3})])
def test_a_prefill_spends_much_of_its_time_in_other_kernels(product, found):
    assert kinds(requests(10), {"gemm": product}) == found


@pytest.mark.parametrize(("decodes", "found"), [(5, {}), (9, {"decode": 28, "prefill": 3})])
def test_prefills_are_rare(decodes, found):
    assert kinds(requests(decodes), {"gemm": 60}) == found


def test_a_lone_turn_of_other_kernels_is_part_of_a_step():
    state = steady([*[*unique("k", 8), "sync"] * 20, "check", "sync"] * 5, {"check": 500})
    assert (state.steps + state.outside.warm_up_steps, state.kinds) == (100, ())
