"""When slow repeats are a change, a doubt, or an accident."""

import numpy as np
import pytest

from gpuwhy.answers.diff.verdict import judge

BEFORE = np.full(100, 1000)


def judged(slow_places):
    after = BEFORE.copy()
    after[slow_places] = 20_000
    verdict, _, doubtful_ns = judge(int(after.mean()) - 1000, BEFORE, after, noise_between_runs=10)
    return verdict, doubtful_ns > 0


@pytest.mark.parametrize(
    ("every", "outcome"), [(10, ("slower", False)), (20, ("slower", False)), (60, ("same", False))]
)
def test_work_that_recurs_is_a_change(every, outcome):
    assert judged(slice(5, None, every)) == outcome


@pytest.mark.parametrize(("in_a_row", "is_doubtful"), [(2, False), (4, True)])
def test_a_few_slow_repeats_are_an_accident(in_a_row, is_doubtful):
    assert judged(slice(50, 50 + in_a_row)) == ("same", is_doubtful)
