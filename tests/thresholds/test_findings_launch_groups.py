"""When the launches that follow an allocation count as slow."""

import pytest
from written_loops import Host

import gpuwhy


def groups(after_allocation, usual, suspected=5, controls=5):
    """Return for each group of launches whether it is slow."""
    host = Host()
    for _ in range(controls):
        host.launch(1, call_length=usual)
    for _ in range(suspected):
        host.call("cudaMalloc")
        host.launch(1, call_length=after_allocation)
    return [group.is_slow for group in gpuwhy.explain(host.finish(), "cudaLaunchKernel").launch_groups]


@pytest.mark.parametrize(("after_allocation", "is_slow"), [(14, False), (16, True)])
def test_a_slow_group_takes_much_longer_in_proportion(after_allocation, is_slow):
    assert groups(after_allocation, usual=10) == [is_slow]


@pytest.mark.parametrize(("after_allocation", "is_slow"), [(3.5, False), (4.5, True)])
def test_a_slow_group_takes_noticeably_longer_in_microseconds(after_allocation, is_slow):
    assert groups(after_allocation, usual=2) == [is_slow]


@pytest.mark.parametrize(("suspected", "controls", "expected"), [(3, 3, [True]), (2, 3, []), (3, 2, [])])
def test_too_few_launches_on_either_side_are_not_compared(suspected, controls, expected):
    assert groups(20, 5, suspected, controls) == expected
