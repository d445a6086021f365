"""What holds a call up: one written-out trace for each kind of edge."""

import pytest
from asking import path, waited_for
from written import BLOCKING, FREE, LEGACY, OTHER_FREE, Written

import gpuwhy
from gpuwhy.platforms.roles import NOT_READY
from gpuwhy.trace.tables.activities import Direction, Memory
from gpuwhy.trace.tables.stalls import StallKind


def parts(trace, name):
    call = gpuwhy.explain(trace, name)
    assert call.total_ns == call.waiting_ns + call.own_ns
    return call.waiting_ns / 1000, call.transfer_ns / 1000, call.overhead_ns / 1000


def test_a_blocking_copy_is_waiting_transfer_and_overhead():
    w = Written()
    w.kernel("compute", 0, (7, 1007), LEGACY)
    w.copy("cuMemcpyDtoH_v2", (10, 1030), (1010, 1012), Direction.DOWNLOAD, Memory.PAGEABLE, 4096, LEGACY)
    assert parts(w.trace(), "cuMemcpyDtoH") == (997, 2, 21)
    assert waited_for(w.trace(), "cuMemcpyDtoH_v2") == {"compute": 997}
    totals = gpuwhy.report(w.trace()).api_calls[0]
    assert (totals.name, totals.overhead_ns, totals.waiting_ns) == ("cuMemcpyDtoH_v2", 21_000, 997_000)


def test_a_pinned_async_copy_waits_for_nothing():
    w = Written()
    w.kernel("a", 0, (7, 1007))
    w.copy("cudaMemcpyAsync", (10, 15), (1010, 1090), Direction.DOWNLOAD)
    assert parts(w.trace(), "cudaMemcpyAsync") == (0, 0, 5)
    assert gpuwhy.explain(w.trace(), "cudaMemcpyAsync").gpu_ns == 80_000


def test_a_pageable_upload_blocks_and_returns_before_its_end():
    w = Written()
    w.kernel("a", 0, (7, 507))
    w.copy("cudaMemcpyAsync", (10, 1490), (700, 1500), Direction.UPLOAD, Memory.PAGEABLE)
    assert parts(w.trace(), "cudaMemcpyAsync") == (497, 790, 193)
    assert "unexplained" not in path(w.trace())


def test_a_small_plain_upload_drains_its_stream_and_does_not_wait_for_itself():
    w = Written()
    w.kernel("a", 0, (7, 507), LEGACY)
    w.copy("cudaMemcpy", (10, 515), (518, 520), Direction.UPLOAD, Memory.PAGEABLE, 1024, LEGACY)
    assert parts(w.trace(), "cudaMemcpy") == (497, 0, 8)


def _two_streams():
    w = Written()
    w.kernel("short", 0, (7, 107))
    w.call("cudaEventRecord", (5, 6), stream=FREE, event=1)
    w.kernel("after_event", 6, (108, 208))
    w.kernel("long", 12, (19, 519), OTHER_FREE)
    return w


@pytest.mark.parametrize(
    ("function", "end", "operands", "expected"),
    [
        ("cudaEventSynchronize", 110, {"event": 1}, {"short": 87}),
        ("cudaStreamSynchronize", 211, {"stream": FREE}, {"after_event": 100, "short": 87}),
        ("cudaStreamSynchronize", 211, {}, {"after_event": 100, "short": 87}),
        ("cudaDeviceSynchronize", 522, {}, {"long": 499}),
        ("cudaFree", 600, {}, {"long": 499}),
        ("cudaFreeHost", 600, {}, {"long": 499}),
        ("cudaFree", 220, {}, {}),
        ("cudaMalloc", 600, {}, {}),
    ],
)
def test_each_call_waits_for_its_own_part_of_the_work(function, end, operands, expected):
    w = _two_streams()
    w.call(function, (20, end), **operands)
    assert waited_for(w.trace(), function) == expected


def test_a_sync_of_the_legacy_stream_waits_for_blocking_streams():
    w = Written()
    w.kernel("a", 0, (7, 107), BLOCKING)
    w.call("cudaStreamSynchronize", (10, 110), stream=LEGACY)
    assert not gpuwhy.explain(w.trace(), "cudaStreamSynchronize").inferred
    assert waited_for(w.trace(), "cudaStreamSynchronize") == {"a": 97}


def test_a_sync_that_returns_late_is_unexplained():
    w = Written()
    w.kernel("a", 0, (7, 107))
    w.call("cudaDeviceSynchronize", (10, 1107))
    assert path(w.trace())["unexplained"] == 950
    assert gpuwhy.explain(w.trace(), "cudaDeviceSynchronize").unexplained_ns == 950_000


def _polled(results):
    w = Written()
    w.kernel("a", 0, (7, 107))
    w.call("cudaEventRecord", (5, 6), stream=FREE, event=1)
    for start, result in zip((10, 50, 90, 109), results, strict=True):
        w.call("cudaEventQuery", (start, start + 1), result=result, event=1)
    w.kernel("b", 120, (127, 137))
    return w.trace()


def test_queries_that_end_in_success_are_one_wait():
    trace = _polled([NOT_READY] * 3 + [0])
    assert path(trace)["kernel"] == 110
    assert waited_for(trace, "cudaEventQuery") == {"a": 3}
    assert gpuwhy.whatif(trace, faster={"a": 2}).predicted_ns == 87_000


def test_other_queries_are_no_wait():
    trace = _polled([NOT_READY] * 4)
    assert path(trace)["kernel"] == 10
    assert waited_for(trace, "cudaEventQuery") == {}


def _queue(depth, recorded=False):
    w = Written()
    w.kernel("long", 0, (7, 20_000))
    for i in range(depth):
        w.kernel("tiny", 6 + 6 * i, (20_001 + 50 * i, 20_050 + 50 * i))
    w.kernel("tiny", (7000, 20_010), (20_001 + 50 * depth, 20_050 + 50 * depth))
    if recorded:
        w.stall(StallKind.QUEUE_FULL, (7002, 20_005))
    return w.trace()


@pytest.mark.parametrize(("depth", "recorded"), [(256, False), (20, True)])
def test_a_launch_waits_for_room_in_a_full_queue(depth, recorded):
    call = gpuwhy.explain(_queue(depth, recorded), "cudaLaunchKernel")
    assert (call.wait_reason, call.waiting_ns, call.inferred) == ("queue_full", 13_000_000, not recorded)
    assert call.waited_for[0].name == "long"
    assert "queue-full" in [finding.kind for finding in gpuwhy.report(_queue(depth, recorded)).findings]


def test_a_slow_launch_at_a_short_queue_is_not_blamed_on_it():
    assert gpuwhy.explain(_queue(20), "cudaLaunchKernel").waiting_ns == 0


def test_a_nested_driver_call_is_not_counted_twice():
    w = Written()
    w.call("cudaLaunchKernel", (0, 10))
    w.activity(w.call("cuLaunchKernel", (2, 8)), (12, 112), "a")
    report = gpuwhy.report(w.trace())
    assert [(call.name, call.total_ns) for call in report.api_calls] == [("cudaLaunchKernel", 10_000)]
    assert (report.counts.api_calls, report.quality) == (2, ())


def test_stalls_are_start_up_or_tracing():
    w = Written()
    w.call("cudaFree", (0, 1000))
    w.stall(StallKind.CONTEXT_CREATION, (900, 900))
    w.stall(StallKind.TRACING, (1010, 1040))
    w.kernel("a", (1100, 1300), (1302, 1402))
    w.stall(StallKind.MODULE_LOADING, (1110, 1250))
    w.stall(StallKind.FUNCTION_LOADING, (1200, 1290))
    assert path(w.trace()) == {"startup": 1180, "tracing": 30, "host_code": 70, "api": 20, "latency": 2, "kernel": 100}
