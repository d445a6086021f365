"""How much a fix must save to be listed, if it pays only after another."""

import pytest
from written_loops import Host, findings


@pytest.mark.parametrize(("allocating", "kinds"), [(140, ["needless-sync", "allocation"]), (90, ["needless-sync"])])
def test_a_fix_that_pays_only_after_the_others_must_then_save_much(allocating, kinds):
    """While the syncs stay, each allocation hides behind a kernel. Without them, the host is the limit.

    The allocations then take 12% or 8% of the time that is left after both fixes.
    """
    host = Host()
    for _ in range(10):
        host.call("cudaMemGetInfo", 1_000)
        host.launch(500)
        host.call("cudaMalloc", allocating)
        host.sync_stream()
    assert list(findings(host.finish())) == kinds
