"""When a thread's device-wide syncs are blamed for waiting on other streams."""

import pytest
from written import OTHER_FREE
from written_loops import Host, findings


@pytest.mark.parametrize(("other_kernel", "kind"), [(300, "needless-sync"), (450, "device-sync")])
def test_syncs_that_wait_mostly_for_their_own_stream_are_plainly_needless(other_kernel, kind):
    """Of all the waiting, 19% is for the other stream in the one case, and 30% in the other."""
    host = Host()
    host.launch(other_kernel, OTHER_FREE)
    for _ in range(8):
        host.launch(100)
        host.sync_device()
        host.work(15)
    host.launch(100)
    assert list(findings(host.finish())) == [kind]


@pytest.mark.parametrize(("pause", "kind"), [(5, "device-sync"), (60, "needless-sync")])
def test_a_little_waiting_for_others_decides_if_the_gpu_hardly_pauses_after_the_syncs(pause, kind):
    """The syncs wait 1 ms for the other stream, which is 11% of their waiting. The pauses add up to 120 or 560 µs."""
    host = Host()
    host.launch(2000, OTHER_FREE)
    for _ in range(8):
        host.launch(1000)
        host.sync_device()
        host.work(pause)
    host.launch(1000)
    assert next(iter(findings(host.finish()))) == kind
