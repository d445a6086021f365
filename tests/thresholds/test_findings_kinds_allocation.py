"""How often a program must allocate for that to be a loop."""

import pytest
from written_loops import Host, findings, predicted


@pytest.mark.parametrize(("turns", "kinds"), [(2, []), (3, ["allocation"])])
def test_allocations_are_in_a_loop_only_if_launches_come_between_them_again_and_again(turns, kinds):
    host = Host()
    for _ in range(turns):
        host.call("cudaMalloc", 200)
        host.call("cudaMalloc", 200)
        host.launch(50)
    assert list(findings(host.finish())) == kinds


@pytest.mark.parametrize(("first_launch", "saved"), [(5, 0), (7, 2), (15, 3)])
def test_the_launch_after_an_allocation_gets_a_little_faster_without_it(first_launch, saved):
    host = Host()
    host.launch(1)
    host.call("cudaMalloc", 200)
    host.launch(1, call_length=first_launch)
    host.launch(1)
    trace = host.finish()
    assert host.now - predicted(trace, "allocation")[1] == 200 + saved
