"""Which sync belongs to a copy, and how fast a copy runs once it is pinned."""

import pytest
from written import Written
from written_loops import Host, findings, predicted

from gpuwhy.trace.tables.activities import Direction, Memory


@pytest.mark.parametrize(("pause", "kind"), [(80, "readback"), (120, "needless-sync")])
def test_a_sync_belongs_to_a_download_only_if_it_follows_at_once(pause, kind):
    host = Host()
    for _ in range(5):
        host.work(100)
        host.launch(500)
        host.copy(2, Direction.DOWNLOAD, size=4)
        host.work(pause)
        host.sync_stream()
    assert list(findings(host.finish())) == [kind]


def test_a_pinned_copy_runs_at_about_the_speed_of_the_link():
    written = Written()
    written.copy("cudaMemcpy", (0, 200_010), (5, 200_005), Direction.UPLOAD, Memory.PAGEABLE, size=500_000_000)
    written.range("work", (0, 200_010))
    # The copy takes 10 ms at 50 GB/s. It may run 4% faster or 12% slower, and each end has 2% of noise.
    assert predicted(written.trace(), "pageable-copy", link_gbps=50) == pytest.approx((9_420, 10_010, 11_570), abs=10)
