import pytest
from asking import held_by, path, quality
from written import BLOCKING, LEGACY, Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction, Memory


@pytest.mark.parametrize(("launch_returns", "cause"), [(98.5, "stream"), (99.5, "host")])
def test_the_usual_latencies_decide_between_a_launch_and_the_kernel_before(launch_returns, cause):
    w = Written()
    w.kernel("first", 0, (7, 100))
    w.kernel("second", (90, launch_returns), (102, 110))
    assert held_by(w.trace(), "second")[0] == cause


@pytest.mark.parametrize(("start", "cause"), [(19.5, "host"), (20.5, "default_stream")])
def test_only_a_late_start_is_blamed_on_work_that_ended_just_before(start, cause):
    w = Written(stream_kinds={})
    w.kernel("first", 0, (7, start - 1), LEGACY)
    w.kernel("second", (10, 15), (start, 30), BLOCKING)
    assert held_by(w.trace(), "second")[0] == cause


@pytest.mark.parametrize(("returns", "unexplained"), [(145, 0), (160, 10)])
def test_a_sync_that_returns_long_after_its_work_is_partly_unexplained(returns, unexplained):
    w = Written()
    w.kernel("work", 0, (7, 100))
    w.call("cudaDeviceSynchronize", (10, returns))
    assert path(w.trace()).get("unexplained", 0) == unexplained


@pytest.mark.parametrize(("start", "damage"), [(92, {}), (88, {"clock-skew": 1})])
def test_a_kernel_may_start_a_little_before_its_launch(start, damage):
    w = Written()
    w.kernel("work", 100, (start, 200))
    assert quality(w.trace()) == damage


@pytest.mark.parametrize(
    ("function", "memory", "size", "transfer_ns"),
    [
        ("cudaMemcpy", Memory.PINNED, 60_000, 0),
        ("cudaMemcpy", Memory.PINNED, 70_000, 20_000),
        ("cudaMemcpyAsync", Memory.PAGEABLE, 1_000_000, 0),
        ("cudaMemcpyAsync", Memory.PAGEABLE, 1_100_000, 20_000),
    ],
)
def test_only_a_large_upload_holds_its_call(function, memory, size, transfer_ns):
    w = Written()
    w.copy(function, (0, 40), (10, 30), Direction.UPLOAD, memory, size)
    assert gpuwhy.explain(w.trace(), function).transfer_ns == transfer_ns


def test_a_sync_that_no_longer_gives_a_pools_memory_back_returns_as_soon_as_syncs_do():
    w = Written()
    w.kernel("work", 0, (7, 100))
    w.call("cudaFreeAsync", (6, 7))
    w.call("cudaDeviceSynchronize", (10, 300))
    w.call("cudaMallocAsync", (300, 400))
    assert gpuwhy.explain(w.trace(), "cudaDeviceSynchronize").pool_ns == 200_000 - 2_900
