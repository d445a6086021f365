"""Peer copies, context events, cooperative launches and captures, in the forms that the simulator does not make."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from asking import held_by, quality, waited_for
from node_simulator import FAR_BLOCKING, FAR_FREE, FAR_LEGACY, NODE_PLACES, NODE_STREAM_KINDS
from written import FREE, LEGACY, OTHER_FREE, Written

import gpuwhy
from gpuwhy.trace.tables.activities import ActivityKind, Direction


def predicted_us(trace, **faster):
    return pytest.approx(gpuwhy.whatif(trace, faster=faster).predicted_ns / 1000, abs=10)


def two_gpus():
    return Written(NODE_STREAM_KINDS, places=NODE_PLACES)


def peer_copy(written, function, span):
    ends = {"direction": Direction.PEER, "source_device": 0, "target_device": 1}
    written.activity(written.call(function, (10, 15)), span, "peer", LEGACY, ActivityKind.COPY, **ends)


def test_a_plain_peer_copy_follows_and_holds_the_far_gpus_work():
    written = two_gpus()
    written.kernel("before", 0, (7, 1007), FAR_BLOCKING)
    peer_copy(written, "cudaMemcpyPeer", (1008, 1108))
    written.kernel("after", 20, (1109, 1209), FAR_FREE)
    trace = written.trace()
    assert held_by(trace, "peer") == ("peer_copy", "before", False)
    assert held_by(trace, "after") == ("peer_copy", "peer", True)
    assert predicted_us(trace, before=2) == 709


def test_an_asynchronous_peer_copy_keeps_to_its_stream():
    written = two_gpus()
    written.kernel("before", 0, (7, 14), FAR_BLOCKING)
    peer_copy(written, "cudaMemcpyPeerAsync", (17, 117))
    assert predicted_us(written.trace(), before=0.01) == 707


def test_a_copy_through_the_host_has_two_legs_in_order():
    written = two_gpus()
    written.kernel("before", 0, (7, 1007), LEGACY)
    call = written.call("cudaMemcpyPeerAsync", (10, 15), stream=LEGACY)
    written.activity(call, (1008, 1108), "down", LEGACY, ActivityKind.COPY, direction=Direction.DOWNLOAD)
    written.activity(call, (1110, 1210), "up", FAR_FREE, ActivityKind.COPY, direction=Direction.UPLOAD)
    written.kernel("after", 20, (1212, 1312), LEGACY)
    trace = written.trace()
    assert (held_by(trace, "up"), held_by(trace, "after")) == (("peer_copy", "down", True), ("peer_copy", "up", True))
    assert predicted_us(trace, before=2) == 812


def test_a_sync_of_the_far_gpu_waits_for_a_plain_peer_copy():
    written = two_gpus()
    written.kernel("before", 0, (7, 9), FAR_LEGACY)
    peer_copy(written, "cudaMemcpyPeer", (17, 47))
    written.call("cudaDeviceSynchronize", (20, 50), device=1, context=2)
    assert waited_for(written.trace(), "cudaDeviceSynchronize") == {"peer": 27}


@pytest.mark.parametrize("wait", ["cuGreenCtxWaitEvent", "cuCtxWaitEvent", "cudaExecutionCtxWaitEvent"])
def test_a_contexts_wait_that_names_nothing_is_inferred(wait):
    written = Written()
    written.kernel("a", 0, (7, 1007))
    written.call("cuGreenCtxRecordEvent", (6, 7))
    written.call(wait, (8, 9))
    written.kernel("b", 10, (1009, 1109), OTHER_FREE)
    assert held_by(written.trace(), "b") == ("event", "a", True)
    assert predicted_us(written.trace(), a=2) == 609


def test_a_failed_record_leaves_the_event_as_it_was():
    written = Written()
    written.kernel("a", 0, (7, 1007))
    written.call("cudaEventRecord", (6, 7), stream=FREE, event=1)
    written.call("cudaEventRecord", (7, 8), stream=LEGACY, event=1, result=400)
    written.call("cudaStreamWaitEvent", (8, 9), stream=OTHER_FREE, event=1)
    written.kernel("b", 10, (1009, 1109), OTHER_FREE)
    assert held_by(written.trace(), "b") == ("event", "a", False)


def test_a_cooperative_launch_moves_with_what_took_its_room():
    written = Written()
    written.kernel("a", 0, (7, 1007))
    written.activity(written.call("cudaLaunchCooperativeKernel", (10, 15)), (1009, 1109), "b", OTHER_FREE)
    assert held_by(written.trace(), "b") == ("multiprocessors", "a", True)
    assert predicted_us(written.trace(), a=2) == 609


def test_a_wait_that_only_seems_captured_is_inferred():
    written = Written()
    written.kernel("a", 0, (7, 1007))
    written.call("cudaEventRecord", (6, 7), stream=FREE, event=1)
    written.call("cudaStreamBeginCapture", (8, 9))
    written.call("cudaEventRecord", (10, 11))
    written.call("cudaStreamWaitEvent", (12, 13), stream=OTHER_FREE, event=1)
    written.call("cudaStreamEndCapture", (14, 15))
    written.kernel("b", 16, (1009, 1109), OTHER_FREE)
    assert held_by(written.trace(), "b") == ("event", "a", True)


@pytest.mark.parametrize(
    ("calls", "is_captured"),
    [
        ([("Begin", 900)], False),
        ([("Begin", 0), ("End", 901)], False),
        ([("Begin", 0), ("End", 904)], False),
        ([("Begin", 0), ("End", 903)], True),
        ([("Begin", 0), ("Begin", 0), ("End", 0)], True),
        ([("Begin", 0), ("Begin", 0), ("End", 0), ("End", 0)], False),
        ([("End", 0), ("Begin", 0)], True),
    ],
)
def test_a_launch_that_ran_nothing_is_damage_unless_a_capture_is_open(calls, is_captured):
    written = Written()
    written.kernel("a", 0, (7, 107))
    for place, (switch, result) in enumerate(calls):
        written.call(f"cudaStream{switch}Capture", (10 + place, 11 + place), result=result)
    written.call("cudaLaunchKernel", (20, 25), thread=2)
    assert quality(written.trace()) == ({} if is_captured else {"launch-without-activity": 1})


def test_without_event_records_a_prediction_keeps_the_waits_that_delayed_something(fixtures):
    Path("bare.sqlite").write_bytes(gzip.decompress((fixtures / "fork_join.base.sqlite.gz").read_bytes()))
    whole = gpuwhy.load("bare.sqlite")
    with closing(sqlite3.connect("bare.sqlite")) as database:
        database.execute("drop table CUPTI_ACTIVITY_KIND_CUDA_EVENT")
    expected, found = (
        gpuwhy.whatif(trace, range="work", faster={"main_branch": 2}).predicted_ns
        for trace in (whole, gpuwhy.load("bare.sqlite"))
    )
    assert found == pytest.approx(expected, rel=0.01)
