"""Which memory calls wait, and what is said about them. Times are microseconds."""

import pytest
from asking import held_by, path, waited_for
from written import BLOCKING, FREE, LEGACY, OTHER_FREE, Written

import gpuwhy
from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory


def _behind_a_long_kernel(function):
    w = Written()
    w.kernel("long", 0, (7, 200_007))
    w.call(function, (10, 200_020))
    w.kernel("next", 200_030, (200_037, 200_137))
    return w.trace()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        ("cudaFreeMipmappedArray", "free"),
        ("cuMipmappedArrayDestroy", "free"),
        ("hipHostFree", "free"),
        ("cuMemUnmap", "undocumented"),
        ("cudaMalloc", "undocumented"),
        ("cudaDeviceSetLimit", "undocumented"),
        ("cuFunctionOfTheFuture", "undocumented"),
    ],
)
def test_a_call_that_returns_as_the_gpu_runs_dry_waited_and_is_no_cold_start(function, reason):
    trace = _behind_a_long_kernel(function)
    result = gpuwhy.explain(trace, function)
    assert (result.wait_reason, result.inferred, result.startup_ns) == (reason, True, 0)
    assert waited_for(trace, function) == {"long": 199_997}
    assert gpuwhy.whatif(trace, faster={"long": 2}).predicted_ns == 100_137_000


def test_an_unknown_call_that_waited_for_work_from_before_the_trace_created_no_context():
    w = Written()
    w.activity(999, (5, 200_000), "earlier")
    w.call("cuFunctionOfTheFuture", (10, 200_020))
    w.kernel("next", 200_030, (200_037, 200_137))
    assert waited_for(w.trace(), "cuFunctionOfTheFuture") == {"earlier": 199_990}
    assert "startup" not in path(w.trace())


def test_an_unknown_call_can_wait_for_a_graph():
    w = Written()
    launch = w.call("cudaGraphLaunch", (0, 5))
    w.activity(launch, (7, 500), "first", graph=1, graph_node=1)
    w.activity(launch, (501, 1000), "second", graph=1, graph_node=2)
    w.call("cuFunctionOfTheFuture", (10, 1010))
    assert waited_for(w.trace(), "cuFunctionOfTheFuture") == {"first": 490, "second": 499}


def test_a_long_call_beside_a_stream_that_stays_busy_did_not_wait():
    w = Written()
    w.kernel("first", 0, (7, 1000))
    w.kernel("second", 5, (1001, 2000))
    w.call("cuMemUnmap", (20, 1005))
    assert gpuwhy.explain(w.trace(), "cuMemUnmap").waiting_ns == 0


def test_an_unmap_that_did_not_wait_does_not_do_so_behind_a_slower_kernel_either():
    w = Written()
    w.kernel("short", 0, (7, 17))
    w.call("cuMemUnmap", (30, 60))
    w.kernel("other", 60, (67, 1067), OTHER_FREE)
    assert gpuwhy.whatif(w.trace(), faster={"short": 0.02}).predicted_ns == 1_067_000


@pytest.mark.parametrize(
    ("function", "memory", "waits"),
    [
        ("cudaMemset", Memory.PINNED, True),
        ("cuMemsetD8_v2", Memory.PINNED, True),
        ("cudaMemset", Memory.MANAGED, True),
        ("cudaMemset", -1, True),
        ("cudaMemset", Memory.DEVICE, False),
        ("cudaMemsetAsync", Memory.PINNED, False),
    ],
)
def test_only_a_plain_memset_of_the_hosts_memory_blocks(function, memory, waits):
    w = Written()
    w.kernel("long", 0, (7, 1000), LEGACY)
    w.activity(w.call(function, (10, 1110)), (1001, 1101), None, LEGACY, ActivityKind.MEMSET, target_memory=memory)
    result = gpuwhy.explain(w.trace(), function)
    expected = ("pinned_memset", 990_000, 100_000) if waits else (None, 0, 0)
    assert (result.wait_reason, result.waiting_ns, result.transfer_ns) == expected


def _batch(w, called, spans, direction, size=1 << 22):
    call = w.call("cudaMemcpyBatchAsync", called)
    ends = (Memory.PAGEABLE, Memory.DEVICE) if direction == Direction.UPLOAD else (Memory.DEVICE, Memory.PAGEABLE)
    traits = {"direction": direction, "source_memory": ends[0], "target_memory": ends[1], "bytes": size}
    for span in spans:
        w.activity(call, span, None, FREE, ActivityKind.COPY, **traits)


@pytest.mark.parametrize("size", [4096, 1 << 22])
def test_a_batch_of_pageable_uploads_waits_for_its_stream_and_its_first_copy(size):
    w = Written()
    w.kernel("long", 0, (7, 1000))
    _batch(w, (10, 1800), [(1200, 1700), (1900, 2400), (2600, 3100)], Direction.UPLOAD, size)
    w.call("cudaStreamSynchronize", (1810, 3103), stream=FREE)
    result = gpuwhy.explain(w.trace(), "cudaMemcpyBatchAsync")
    assert (result.waiting_ns, result.transfer_ns, result.gpu_ns) == (990_000, 500_000, 1_500_000)
    assert path(w.trace())["copy"] == 2103


def test_a_batchs_copies_are_said_to_have_staging_between_them(cli):
    w = Written()
    _batch(w, (0, 700), [(100, 600), (800, 1300)], Direction.UPLOAD)
    w.trace().save("batch.gpuwhy")
    assert "1.30 ms is on the critical path, with the driver's staging" in " ".join(
        cli("explain", "batch.gpuwhy", "memcpy HtoD").stdout.split()
    )


def test_the_staging_after_a_batchs_last_download_is_explained_and_goes_with_pinning():
    w = Written()
    _batch(w, (0, 200), [(210, 1210), (1400, 2400)], Direction.DOWNLOAD, size=5_000_000)
    w.call("cudaDeviceSynchronize", (205, 2700))
    assert "unexplained" not in path(w.trace())
    # Two copies of 102 µs each are left, with a launch, a latency, a gap and the sync's return around them.
    assert gpuwhy.whatif(w.trace(), fix="pageable-copy", link_gbps=50).predicted_ns == pytest.approx(214_400, abs=100)


@pytest.mark.parametrize(
    ("function", "cause"),
    [("hipLaunchKernel", "default_stream"), ("hipLaunchKernel_spt", "host"), ("cudaLaunchKernel_ptsz", "host")],
)
def test_a_threads_own_default_stream_is_not_taken_for_the_legacy_one(function, cause):
    w = Written(stream_kinds={})
    w.activity(w.call(function, (0, 5)), (7, 30), "first", LEGACY)
    w.activity(w.call(function, (10, 15)), (31, 40), "second", BLOCKING)
    assert held_by(w.trace(), "second")[0] == cause
