"""How many syncs make a loop."""

import pytest
from written_loops import Host, findings


@pytest.mark.parametrize(("syncs", "kinds"), [(1, []), (2, ["needless-sync"])])
def test_a_single_sync_is_no_loop(syncs, kinds):
    host = Host()
    for _ in range(syncs):
        host.launch(50)
        host.sync_stream()
    host.launch(50)
    assert list(findings(host.finish())) == kinds
