"""Clocks that disagree, and work that a trace lacks."""

import pytest
from asking import held_by, path, quality, waited_for
from written import FREE, OTHER_FREE, Written

import gpuwhy


def steps(offset_of):
    written = Written()
    for step in range(200):
        start, offset = 1000 + 300 * step, offset_of(step)
        written.kernel("k", start, (start + 7 + offset, start + 207 + offset))
        written.call("cudaDeviceSynchronize", (start + 6, start + 210), device=0)
    return written.trace()


@pytest.mark.parametrize("offset_of", [lambda _: -80, lambda _: 80, lambda step: -step / 2])
def test_a_gpu_clock_that_is_behind_ahead_or_drifting_is_set_right(offset_of):
    trace = steps(offset_of)
    assert list(quality(trace)) == ["clock-offset"]
    assert waited_for(trace, "cudaDeviceSynchronize")["k"] == pytest.approx(200 * 200, rel=0.03)
    assert gpuwhy.report(trace).gpu_busy_ns == 200 * 200_000


def test_one_bad_record_moves_no_others():
    assert quality(steps(lambda step: -80 * (step == 50))) == {"clock-skew": 1}


def test_a_trace_that_lacks_gpu_work_does_not_blame_the_host():
    written = Written()
    for step in range(6):
        written.kernel("ncclKernel_AllReduce", 20_000 * step, (20_000 * step + 9000, 20_000 * step + 12_000))
    report = gpuwhy.report(written.trace())
    assert quality(written.trace()) == {"unexplained-delay": 6}
    assert report.findings == ()
    assert report.communication.exposed_ns == report.communication.gpu_busy_ns


def test_a_cooperative_launch_waits_for_the_device():
    written = Written()
    written.kernel("first", 0, (7, 5000), FREE)
    written.activity(written.call("cudaLaunchCooperativeKernel", (10, 15)), (5002, 6000), "cooperative", OTHER_FREE)
    assert held_by(written.trace(), "cooperative") == ("multiprocessors", "first", True)


def test_a_first_sync_or_a_librarys_first_call_is_start_up():
    written = Written()
    written.call("cuDeviceGetCount", (0, 1))
    written.call("cudaDeviceSynchronize", (1, 150_001))
    written.kernel("k", 150_001, (150_008, 150_100))
    written.call("cudaFree", (150_200, 950_200))
    assert path(written.trace())["startup"] == 950_000
