"""How often a program must allocate for that to be a loop."""

import pytest
from written_loops import Host, findings


@pytest.mark.parametrize(("turns", "kinds"), [(2, []), (3, ["allocation"])])
def test_allocations_are_in_a_loop_only_if_launches_come_between_them_again_and_again(turns, kinds):
    host = Host()
    for _ in range(turns):
        host.call("cudaMalloc", 200)
        host.call("cudaMalloc", 200)
        host.launch(50)
    assert list(findings(host.finish())) == kinds
