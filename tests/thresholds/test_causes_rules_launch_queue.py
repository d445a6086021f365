import numpy as np
import pytest
from many_records import calls, kernels
from written import Written

import gpuwhy
from gpuwhy.trace.tables.activities import ActivityKind


def _fill_queue(w, backlog, since=0):
    """Queue this many kernels. The first ends 20,000 after `since`, and each of the others takes 500 more."""
    w.kernel("long", since, (since + 7, since + 20_000))
    turn = np.arange(backlog - 1)
    kernels(w, "queued", since + 6 + 6 * turn, since + 20_001 + 500 * turn, 499)


def _is_blocked(w, called, start):
    launch = w.kernel("last", called, (start, start + 10))
    return gpuwhy.explain(w.trace(), f"@{launch}").wait_reason == "queue_full"


@pytest.mark.parametrize(("backlog", "is_blocked"), [(180, False), (220, True)])
def test_a_short_queue_is_never_full(backlog, is_blocked):
    w = Written()
    _fill_queue(w, backlog)
    assert _is_blocked(w, (7000, 20_010), 19_501 + 500 * backlog) == is_blocked


@pytest.mark.parametrize(("host_functions", "is_blocked"), [(11, False), (14, True)])
def test_a_few_host_functions_fill_a_queue(host_functions, is_blocked):
    w = Written()
    w.kernel("long", 0, (7, 20_000))
    for turn in range(host_functions):
        call = w.call("cudaLaunchHostFunc", (10 + 10 * turn, 15 + 10 * turn))
        w.activity(call, (20_001 + 500 * turn, 20_500 + 500 * turn), kind=ActivityKind.HOST_FUNCTION)
    assert _is_blocked(w, (7000, 20_010), 20_001 + 500 * host_functions) == is_blocked


@pytest.mark.parametrize(("backlog", "is_blocked"), [(700, False), (800, True)])
def test_a_queue_that_once_held_far_more_is_not_full(backlog, is_blocked):
    w = Written()
    _fill_queue(w, 1000)
    _fill_queue(w, backlog, since=1_000_000)
    assert _is_blocked(w, (1_007_000, 1_020_010), 1_019_501 + 500 * backlog) == is_blocked


@pytest.mark.parametrize(("length", "is_blocked"), [(18, False), (22, True)])
def test_a_blocked_launch_takes_several_times_the_usual(length, is_blocked):
    w = Written()
    _fill_queue(w, 200)
    assert _is_blocked(w, (20_005 - length, 20_005), 119_501) == is_blocked


@pytest.mark.parametrize(("returns", "is_blocked"), [(20_090, True), (20_110, False)])
def test_a_blocked_launch_returns_soon_after_there_is_room(returns, is_blocked):
    w = Written()
    _fill_queue(w, 220)
    assert _is_blocked(w, (7000, returns), 129_501) == is_blocked


@pytest.mark.parametrize(("launches", "holds_the_host"), [(1000, False), (1100, True)])
def test_slower_kernels_hold_the_host_only_once_they_fill_the_queue(launches, holds_the_host):
    w = Written()
    launched = 10 * np.arange(launches)
    kernels(w, "work", launched, launched + 7, 5)
    calls(w, "cudaGetDevice", [2_000_000], 1)
    prediction = gpuwhy.whatif(w.trace(), faster={"work": 0.01})
    assert (prediction.predicted_ns > 2_010_000_000) == holds_the_host
