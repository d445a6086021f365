"""When chunks are worth spreading over streams, and what they then take."""

import pytest
from written import OTHER_FREE
from written_loops import Host, findings, predicted

from gpuwhy.trace.tables.activities import Direction


def chunks(host, count, upload, kernel):
    for _ in range(count):
        host.copy(upload, Direction.UPLOAD, size=1 << 22)
        host.launch(kernel)
    return host.finish()


@pytest.mark.parametrize(("other_kernel", "kinds"), [(200, ["serial-copies"]), (300, [])])
def test_copies_that_another_streams_kernel_hides_are_not_worth_spreading(other_kernel, kinds):
    """That kernel hides a fifth of the copying in the one case, and three tenths in the other."""
    host = Host()
    host.launch(other_kernel, OTHER_FREE)
    assert list(findings(chunks(host, 2, upload=500, kernel=500))) == kinds


def test_copies_may_take_longer_on_a_crowded_link():
    # The uploads take 40 ms, or at worst a tenth more, and only the last kernel adds to that. Noise is 820 µs.
    trace = chunks(Host(), 4, upload=10_000, kernel=1_000)
    assert predicted(trace, "serial-copies") == pytest.approx((40_200, 41_020, 45_840), abs=20)


def test_the_events_that_keep_the_kernels_in_order_cost_a_little():
    # The kernels take 1,100 µs, and 21 lie around them. Ten events add 0, 1.1 or 6.2 µs each. Noise is 23 µs.
    trace = chunks(Host(), 11, upload=10, kernel=100)
    assert predicted(trace, "serial-copies") == pytest.approx((1_098, 1_132, 1_207), abs=1)
