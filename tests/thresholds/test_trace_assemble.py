"""Which records have a time that makes no sense."""

import pytest
from written import Written

SECOND = 10**6
DAY = 24 * 3600 * SECOND


def damage(others_at, start):
    w = Written()
    for offset in range(0, 50, 10):
        w.call("cudaMalloc", (others_at + offset, others_at + offset + 5))
    w.call("cudaFree", (start, start + 5), thread=2)
    return sum(w.trace().damage.values())


@pytest.mark.parametrize(("days", "left_out"), [(10, 0), (100, 1)])
def test_a_record_months_after_the_others_is_left_out(days, left_out):
    assert damage(SECOND, days * DAY) == left_out


@pytest.mark.parametrize(("seconds", "mended"), [(200, 0), (2000, 1)])
def test_a_start_of_zero_is_real_only_on_a_young_clock(seconds, mended):
    assert damage(seconds * SECOND, 0) == mended
