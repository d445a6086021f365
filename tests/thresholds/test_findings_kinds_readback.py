"""How many awaited downloads are a problem."""

import pytest
from written_loops import Host, findings

from gpuwhy.trace.tables.activities import Direction


@pytest.mark.parametrize(("downloads", "kinds"), [(1, []), (2, ["readback"])])
def test_a_program_may_fetch_its_result_once(downloads, kinds):
    host = Host()
    for _ in range(downloads):
        host.launch(50)
        host.copy(10, Direction.DOWNLOAD, size=4)
        host.sync_stream()
    host.launch(50)
    assert list(findings(host.finish())) == kinds
