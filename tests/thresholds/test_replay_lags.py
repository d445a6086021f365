"""The lag that a replay gives to an edge that did not bind in the recording. Times are microseconds."""

import pytest
from written import Written

import gpuwhy


@pytest.mark.parametrize(("samples", "latency"), [(4, 2), (5, 20)])
def test_a_slow_launch_latency_is_believed_once_enough_launches_show_it(samples, latency):
    """The last kernel was queued behind a long one. Once that is fast, only its launch holds it."""
    w = Written()
    for start in range(0, 100 * (samples - 1), 100):
        w.kernel("short", start, (start + 25, start + 26))
    w.kernel("long", 1000, (1025, 2025))
    w.kernel("last", 1500, (2026, 2036))
    assert gpuwhy.whatif(w.trace(), faster={"long": 10}).predicted_ns == 1000 * (1505 + latency + 10)
