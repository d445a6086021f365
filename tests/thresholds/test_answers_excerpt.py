"""When the report on a cut trace counts as the same answer."""

from dataclasses import replace

import pytest
from written import Written

import gpuwhy
from gpuwhy.answers.excerpt import agree


@pytest.mark.parametrize(("error_ns", "agrees"), [(2_000, True), (20_000, False)])
def test_an_estimate_may_move_by_a_small_share_of_the_range(error_ns, agrees):
    written = Written()
    written.kernel("k", 10, (20, 1010))
    whole = gpuwhy.report(written.trace())
    assert agree(replace(whole, baseline_ns=whole.baseline_ns + error_ns), whole) == agrees
