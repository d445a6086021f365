"""The readers and the saved file."""

import gzip
import json
import os
import sqlite3
import zipfile
from pathlib import Path

import pytest
from samples import event

import gpuwhy


def unpacked(file, name="trace"):
    data = file.read_bytes()
    Path(name).write_bytes(gzip.decompress(data) if file.suffix == ".gz" else data)
    return name


def test_an_export_matches_plain_sql(fixtures):
    file = unpacked(fixtures / "pipeline.one_stream.sqlite.gz")
    database, trace = sqlite3.connect(file), gpuwhy.load(file)
    report = gpuwhy.report(trace)
    for kind, table in (("kernel", "KERNEL"), ("copy", "MEMCPY")):
        expected = database.execute(f"select count(*), sum(end - start) from CUPTI_ACTIVITY_KIND_{table}").fetchone()
        totals = [total for total in report.activities if total.kind == kind]
        assert (sum(total.count for total in totals), sum(total.ns for total in totals)) == expected
    database.close()
    assert {total.name for total in report.activities if total.kind == "copy"} == {
        "memcpy HtoD (pinned)",
        "memcpy DtoH (pinned)",
    }
    assert report.devices == ("NVIDIA H200",)


def test_an_export_may_lack_tables_and_columns_and_its_environment_is_never_kept(fixtures):
    file = unpacked(fixtures / "fork_join.base.sqlite.gz")
    database = sqlite3.connect(file)
    database.executescript("""
        drop table NVTX_EVENTS; drop table TARGET_INFO_GPU; drop table TARGET_INFO_CUDA_STREAM;
        drop table CUPTI_ACTIVITY_KIND_SYNCHRONIZATION; drop table CUPTI_ACTIVITY_KIND_CUDA_EVENT;
        alter table CUPTI_ACTIVITY_KIND_KERNEL drop column mangledName;
        insert into StringIds values (99999, 'TOKEN=hunter2');
        update CUPTI_ACTIVITY_KIND_KERNEL set start = 0, end = 0 where rowid = 1;
    """)
    database.close()
    trace = gpuwhy.load(file)
    assert (gpuwhy.report(trace).counts.kernels, trace.damage) == (179, {"untimed-record": 1})
    assert not any("hunter2" in text for text in trace.strings)
    hold = gpuwhy.explain(trace, "join_branches").held_by[0]
    assert (hold.cause, hold.behind, hold.inferred) == ("event", "main_branch(long)", True)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_pytorch_trace_links_its_events(save):
    zero, place = 7319833468950.125, {"device": 0, "context": 1}
    events = [
        event("cuda_runtime", "cudaLaunchKernel", zero, 5, correlation=1),
        event("kernel", "a", zero + 7, 100.001, correlation=1, stream=7, **place),
        event("cuda_runtime", "cudaEventRecord", zero + 6, 1, correlation=2),
        event("cuda_runtime", "cudaStreamWaitEvent", zero + 8, 1, correlation=3),
        event(
            "cuda_sync",
            "Stream Wait Event",
            zero + 8,
            1,
            correlation=3,
            stream=20,
            wait_on_stream=7,
            wait_on_cuda_event_record_corr_id=2,
            **place,
        ),
        event("cuda_driver", "cuLaunchKernel", zero + 10, 5, correlation=4),
        event("kernel", "b", zero + 110, 10, correlation=4, stream=20, **place),
        event("gpu_user_annotation", "step", zero, 500),
        event("user_annotation", "step", zero, 20, stream="mine"),
    ]
    Path("trace").write_bytes(save(json.dumps({"traceEvents": events}, indent=1)))
    trace = gpuwhy.load("trace")
    (hold,) = gpuwhy.explain(trace, "b").held_by
    assert (hold.cause, hold.behind, hold.inferred) == ("event", "a", False)
    assert (gpuwhy.report(trace, range="step").gpu_busy_ns, gpuwhy.report(trace).wall_ns) == (110_001, 120_000)


def test_a_file_of_a_later_format_asks_for_an_upgrade():
    with zipfile.ZipFile("later", "w") as archive:
        archive.writestr("gpuwhy.json", '{"format_version": 999}')
    with pytest.raises(gpuwhy.GpuwhyError, match="Upgrade gpuwhy"):
        gpuwhy.load("later")


def test_a_failed_save_leaves_the_old_file_whole(fixtures, monkeypatch):
    def no_room(_):
        raise OSError(28, "No space left on device")

    Path("kept").write_text("old")
    monkeypatch.setattr(os, "fsync", no_room)
    with pytest.raises(gpuwhy.GpuwhyError, match="No space left"):
        gpuwhy.load(fixtures / "features.v1.gpuwhy").save("kept")
    assert (Path("kept").read_text(), os.listdir()) == ("old", ["kept"])


def test_an_export_with_host_functions_an_open_range_and_versioned_tables(fixtures):
    file = unpacked(fixtures / "host_func.callbacks.sqlite.gz")
    database = sqlite3.connect(file)
    database.executescript("""
        create table CUPTI_ACTIVITY_KIND_GRAPH_HOST_NODE_AND_HOST_LAUNCH as
            select k.end + 5000 as start, k.end + 6000 as end, deviceId, contextId, streamId, globalPid,
                (select min(correlationId) from CUPTI_ACTIVITY_KIND_RUNTIME r join StringIds s on s.id = nameId
                 where value like 'cudaLaunchHostFunc%' and r.correlationId > k.correlationId) as correlationId
            from CUPTI_ACTIVITY_KIND_KERNEL k;
        alter table CUPTI_ACTIVITY_KIND_KERNEL rename to CUPTI_ACTIVITY_KIND_KERNEL_V2;
        update NVTX_EVENTS set end = null where rowid = (select max(rowid) from NVTX_EVENTS);
    """)
    database.close()
    trace = gpuwhy.load(file)
    function = gpuwhy.explain(trace, "host function")
    assert (function.count, function.total_ns, function.inferred) == (600, 600_000, False)
    assert (gpuwhy.report(trace, range="work").counts.kernels, trace.damage) == (500, {"unfinished-range": 1})
