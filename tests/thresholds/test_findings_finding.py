"""How much a fix must save to be listed."""

import pytest
from written_loops import Host, findings


@pytest.mark.parametrize(("kernel", "kinds"), [(12_000, ["allocation"]), (20_000, [])])
def test_a_fix_is_listed_only_if_it_saves_more_than_noise(kernel, kinds):
    """The allocations cost 320 µs, which is 2.6% of the one run and 1.6% of the other."""
    host = Host()
    for _ in range(4):
        host.call("cudaMalloc", 80)
        host.launch(1)
    host.launch(kernel)
    assert list(findings(host.finish())) == kinds
