"""When a call that no rule has waiting has plainly waited. Times are microseconds."""

import pytest
from written import Written

import gpuwhy


def _has_waited(wait, rest, usual=None):
    """A call begins `wait` before the GPU runs dry, and returns `rest` after that. Another of it takes `usual`."""
    w = Written()
    w.kernel("k", 0, (7, 10 + wait))
    w.call("cuMemUnmap", (10, 10 + wait + rest))
    if usual:
        w.call("cuMemUnmap", (100_000, 100_000 + usual))
    return gpuwhy.explain(w.trace(), "cuMemUnmap").waiting_ns > 0


@pytest.mark.parametrize(("wait", "is_plain"), [(80, False), (120, True)])
def test_a_short_wait_is_not_plain(wait, is_plain):
    assert _has_waited(wait, rest=5) == is_plain


@pytest.mark.parametrize(("rest", "is_plain"), [(800, True), (1500, False)])
def test_the_call_has_to_return_soon_after_the_work(rest, is_plain):
    assert _has_waited(10_000, rest) == is_plain


@pytest.mark.parametrize(("usual", "is_plain"), [(250, True), (500, False)])
def test_a_function_that_always_takes_about_as_long_meets_the_end_by_chance(usual, is_plain):
    assert _has_waited(1000, rest=5, usual=usual) == is_plain
