"""What the recorder notes of the streams, contexts and GPUs that calls act on."""

import pytest
from asking import rows

# The stream's place among the parameters, from the driver's reference.
STREAM_PLACES = {
    "cuMemcpyBatchAsync": 8,
    "cuMemcpyBatchAsync_v2": 7,
    "cuMemcpyBatchAsync_v2_ptsz": 7,
    "cuMemcpy3DBatchAsync": 4,
    "cuMemcpy3DBatchAsync_v2": 3,
    "cuMemcpyPeerAsync": 5,
    "cuMemAllocAsync": 2,
    "cuMemAllocFromPoolAsync": 3,
    "cuMemFreeAsync": 1,
}
INVALIDATED, UNMATCHED, UNJOINED, WRONG_THREAD = 901, 903, 904, 908


def streams_of(function):
    return [stream for name, stream in rows("calls", "name", "stream") if name == function]


@pytest.mark.parametrize("flags", [(), ("--light",)])
def test_batches_and_pools_have_their_stream_and_mappings_their_context(record, flags):
    script = f"""
        cupti.FakeInit()
        for name, place in {STREAM_PLACES}.items():
            driver(name, *[99] * place, 14, 99)
        driver("cuMemSetAccess", 99, 99)
        driver("cuMemUnmap", 99, 99)
    """
    record(script, *flags)
    assert rows("calls", "context", "stream") == [(1, 14)] * len(STREAM_PLACES) + [(1, None)] * 2


def test_the_parameters_of_an_unknown_version_are_not_read(record):
    record('cupti.FakeInit(); driver("cuMemcpyBatchAsync_v3", *[99] * 9)')
    assert rows("calls", "stream") == [(None,)]


@pytest.mark.parametrize("version", ["22", "130001", "130200"])
def test_events_and_syncs_have_the_context_that_they_name(record, version):
    script = """
        cupti.FakeInit()
        cupti.FakeGreenContext(wide(500), 2)
        cupti.FakeGreenContext(wide(600), 3)
        driver("cuGreenCtxRecordEvent", 500, 42)
        driver("cuGreenCtxWaitEvent", 600, 42)
        driver("cuCtxRecordEvent", 1, 43)
        driver("cuCtxWaitEvent", 3, 43)
        driver("cuCtxSynchronize_v2", 2)
        driver("cuCtxSynchronize_v2", 0)
    """
    record(script, "--light", FAKE_CUPTI_VERSION=version)
    assert rows("calls", "context", "event") == [(2, 1), (3, 1), (1, 2), (3, 2), (2, None), (1, None)]
    assert rows("green_contexts", "context", "parent", "multiprocessors") == [(2, 1, 2), (3, 1, 2)]


def test_an_old_cuptis_record_of_a_context_is_not_read_past_its_end(record):
    record('cupti.FakeInit(); cupti.FakeGreenContext(wide(500), 2); kernel("k", 0, 10, 20, 1)', FAKE_CUPTI_VERSION="18")
    assert rows("green_contexts", "context") == []


@pytest.mark.parametrize(
    ("ending", "is_over"), [(0, True), (INVALIDATED, True), (UNJOINED, True), (WRONG_THREAD, True), (UNMATCHED, False)]
)
def test_a_capture_takes_in_the_streams_that_wait_for_it_until_it_ends(record, ending, is_over):
    record(f"""
        cupti.FakeInit()
        driver("cuStreamBeginCapture_v2", 13)
        driver("cuEventRecord", 42, 13)
        driver("cuStreamWaitEvent", 14, 42)
        driver("cuMemFreeAsync", 99, 14)
        driver("cuMemFreeAsync", 99, 15)
        driver("cuStreamEndCapture", 13, result={ending})
        driver("cuMemFreeAsync", 99, 14)
    """)
    assert streams_of("cuEventRecord") == streams_of("cuStreamWaitEvent") == [None]
    assert streams_of("cuMemFreeAsync") == [None, 15, 14 if is_over else None]


def test_captures_begin_and_end_apart_from_one_another(record):
    record("""
        cupti.FakeInit()
        driver("cuStreamBeginCapture_v2", 7, result=900)
        driver("cuStreamEndCapture", 15, result=901)
        driver("cuStreamBeginCapture_v2", 13)
        driver("cuStreamBeginCapture_v2", 14)
        driver("cuStreamEndCapture", 14)
        for stream in (7, 13, 14):
            driver("cuMemFreeAsync", 99, stream)
    """)
    assert streams_of("cuMemFreeAsync") == [7, None, 14]


def test_an_event_that_is_external_or_recorded_anew_spreads_no_capture(record):
    record("""
        cupti.FakeInit()
        driver("cuStreamBeginCapture_v2", 13)
        driver("cuEventRecordWithFlags", 42, 13, 1)
        driver("cuStreamWaitEvent", 14, 42)
        driver("cuEventRecord", 43, 13)
        driver("cuEventRecord", 43, 15)
        driver("cuStreamWaitEvent", 14, 43)
    """)
    assert streams_of("cuStreamWaitEvent") == [14, 14]


def test_a_host_function_beside_a_capture_is_timed_and_may_run_again(record):
    done = record("""
        cupti.FakeInit()
        driver("cuStreamBeginCapture_v2", 13)
        cupti.FakeHostFunction(1, 14, HostFunction(print), wide(5), 2)
    """)
    assert done.stdout == "5\n5\n"
    assert rows("activities", "stream") == [(14,), (14,)]


@pytest.mark.parametrize(
    ("uuids", "devices"), [("abc", [0, 1, 2]), ("aba", [0, 1, 0]), ("aaa", [0, 0, 0]), (["", "", ""], [0, 0, 0])]
)
def test_processes_share_a_device_id_only_if_they_share_the_gpu(record, uuids, devices):
    record(f"""
        import subprocess
        if len(sys.argv) == 1:
            for rank in (2, 1, 0):
                settings = {{"FAKE_GPU_UUID": {uuids!r}[rank], "RANK": str(rank), "WORLD_SIZE": "3"}}
                subprocess.run([sys.executable, __file__, str(rank)], env=os.environ | settings, check=True)
        else:
            cupti.FakeInit()
            kernel(sys.argv[1], 0, 10, 20, 1)
            driver("cuMemFreeAsync", 99, 14)
    """)
    assert sorted(rows("activities", "name", "device")) == list(zip("012", devices, strict=True))
    assert {device for (device,) in rows("calls", "device")} == {None, *devices}
    assert rows("devices", "device") == [(device,) for device in sorted(set(devices))]
