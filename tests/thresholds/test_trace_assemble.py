"""Which records have a time that makes no sense."""

import pytest
from written import Written

SECOND = 10**6
DAY = 24 * 3600 * SECOND


def untimed_records(others_at, start):
    w = Written()
    for offset in range(0, 50, 10):
        w.call("cudaMalloc", (others_at + offset, others_at + offset + 5))
    w.call("cudaFree", (start, start + 5))
    return w.trace().damage.get("untimed-record", 0)


@pytest.mark.parametrize(("days", "left_out"), [(10, 0), (100, 1)])
def test_a_record_months_after_the_others_is_left_out(days, left_out):
    assert untimed_records(SECOND, days * DAY) == left_out


@pytest.mark.parametrize(("seconds", "left_out"), [(200, 0), (2000, 1)])
def test_a_start_of_zero_is_real_only_on_a_young_clock(seconds, left_out):
    assert untimed_records(seconds * SECOND, 0) == left_out
