"""Pairs of runs on either side of each threshold of a comparison. Times are microseconds."""

import pytest
from written import Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction
from gpuwhy.trace.tables.stalls import StallKind


def run(kernels=(("work", 100),), host=0, copy=0, startup=0, tracing=0):
    """Return two equal steps. In each, the host spends these times, and then waits for a copy and the kernels."""
    written = Written()
    written.call("cudaDeviceSynchronize", (0, 1))
    now = 1
    for _ in range(2):
        step_start = now
        now += host + 1
        if startup:
            written.call("cudaMalloc", (now, now + startup))
            written.stall(StallKind.CONTEXT_CREATION, (now, now + startup))
            now += startup
        if tracing:
            written.stall(StallKind.TRACING, (now, now + tracing))
            now += tracing
        gpu_free = now + 8
        if copy:
            written.copy("cudaMemcpyAsync", (now, now + 1), (gpu_free, gpu_free + copy), Direction.UPLOAD)
            now += 1
            gpu_free += copy + 1
        for name, length in kernels:
            written.kernel(name, (now, now + 1), (gpu_free, gpu_free + length))
            now += 1
            gpu_free += length + 1
        written.call("cudaDeviceSynchronize", (now, gpu_free + 2))
        now = gpu_free + 2
        written.range("step", (step_start, now))
    return written.trace()


def kernel_verdict(before, after):
    return next(kernel.verdict for kernel in gpuwhy.diff(run(before), run(after)).kernels if kernel.name == "watched")


@pytest.mark.parametrize(("after", "verdict"), [(10_050, "same"), (10_200, "slower")])
def test_the_time_in_kernels_barely_varies(after, verdict):
    assert gpuwhy.diff(run([("work", 10_000)]), run([("work", after)])).verdict == verdict


@pytest.mark.parametrize(
    ("part", "within_noise", "beyond_noise"),
    [("copy", 10_500, 12_000), ("host", 11_000, 13_000), ("startup", 14_000, 18_000), ("tracing", 18_000, 25_000)],
)
def test_each_other_kind_of_time_varies_by_its_own_share(part, within_noise, beyond_noise):
    before = run(**{part: 10_000})
    assert gpuwhy.diff(before, run(**{part: within_noise})).verdict == "same"
    assert gpuwhy.diff(before, run(**{part: beyond_noise})).verdict == "slower"


@pytest.mark.parametrize(("after", "verdict"), [(1010, "same"), (1030, "slower")])
def test_a_long_kernel_varies_by_a_share_of_its_time(after, verdict):
    assert kernel_verdict([("watched", 1000)], [("watched", after)]) == verdict


@pytest.mark.parametrize(("after", "verdict"), [(2.06, "same"), (2.3, "slower")])
def test_a_tiny_kernel_varies_by_a_few_steps_of_the_timer(after, verdict):
    assert kernel_verdict([("watched", 2)] * 10, [("watched", after)] * 10) == verdict


@pytest.mark.parametrize(("after", "verdict"), [(15, "same"), (40, "slower")])
def test_a_change_that_is_lost_in_the_wall_time_is_none(after, verdict):
    assert kernel_verdict([("work", 10_000), ("watched", 10)], [("work", 10_000), ("watched", after)]) == verdict


def test_a_small_part_of_the_change_is_no_cause():
    diff = gpuwhy.diff(run([("a", 1000), ("b", 1000), ("c", 1000)]), run([("a", 1600), ("b", 1300), ("c", 1100)]))
    assert [(cause.name, cause.ns) for cause in diff.causes] == [("a", 600_000), ("b", 300_000)]
