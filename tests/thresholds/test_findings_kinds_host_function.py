"""What an event costs in the place of a host function."""

import pytest
from written import Written
from written_loops import predicted

from gpuwhy.trace.tables.activities import ActivityKind


def test_an_event_in_a_host_functions_place_leaves_a_gap_of_a_few_microseconds():
    written = Written()
    for turn in range(11):
        called = 2 * turn
        start = 3 + 80 * turn
        written.kernel("kernel", (called, called + 1), (start, start + 20))
        if turn < 10:
            call = written.call("cudaLaunchHostFunc", (called + 1, called + 2))
            written.activity(call, (start + 40, start + 50), kind=ActivityKind.HOST_FUNCTION)
    written.range("work", (0, 22))
    # The kernels take 220 µs, and the first starts after 3. Ten gaps add 1.1 µs each, or at worst 3.3. Noise is 4.7 µs.
    assert predicted(written.trace(), "host-function") == pytest.approx((229.3, 234, 260.7), abs=0.5)
