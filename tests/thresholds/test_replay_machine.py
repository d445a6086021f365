"""How far the time of host code is in doubt. Times are microseconds."""

import pytest
from written import Written

import gpuwhy


@pytest.mark.parametrize(("program", "low", "high"), [("solver", 9_807, 10_207), ("solver.py", 8_807, 11_207)])
def test_pythons_host_code_may_take_a_tenth_more_or_less(program, low, high):
    w = Written()
    w.kernel("k", (0, 1), (3, 4))
    w.kernel("k", (10_001, 10_002), (10_004, 10_007))
    result = gpuwhy.whatif(w.trace(program=program))
    assert (result.low_ns / 1000, result.high_ns / 1000) == pytest.approx((low, high), abs=1)
    assert result.predicted_ns == 10_007_000
