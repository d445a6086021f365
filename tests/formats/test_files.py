"""The readers and the saved file."""

import gzip
import json
import os
import random
import sqlite3
import zipfile
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.trace.schema import TABLES

FILES = sorted(path.name for path in (Path(__file__).parents[1] / "fixtures").iterdir() if path.suffix != ".md")


def content(trace):
    return trace.origin, trace.damage, {name: trace.table(name).to_pydict() for name in TABLES}


def unpacked(file, name="trace"):
    data = file.read_bytes()
    Path(name).write_bytes(gzip.decompress(data) if file.suffix == ".gz" else data)
    return name


@pytest.mark.parametrize("name", FILES)
def test_load_under_any_name_save_and_reload_give_the_same(fixtures, name):
    trace, copy = gpuwhy.load(fixtures / name), unpacked(fixtures / name, "what?#%20.txt")
    before = Path(copy).read_bytes()
    gpuwhy.load(copy).save("saved")
    assert content(gpuwhy.load("saved")) == content(trace)
    assert gpuwhy.report(gpuwhy.load("saved")).critical_path == gpuwhy.report(trace).critical_path
    assert (Path(copy).read_bytes(), sorted(os.listdir())) == (before, sorted([copy, "saved"]))


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_gives_a_result_or_one_clear_line(fixtures, name):
    data, rng, refused = Path(unpacked(fixtures / name)).read_bytes(), random.Random(name), 0
    for attempt in range(12):
        place = rng.randrange(len(data))
        Path("bad").write_bytes(data[:place] + (b"" if attempt % 2 else rng.randbytes(40) + data[place + 40 :]))
        try:
            gpuwhy.load("bad")
        except gpuwhy.GpuwhyError as error:
            refused += 1
            assert str(error).startswith("bad ") and "\n" not in str(error)
    assert refused >= 6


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


def _event(category, name, start, length, **arguments):
    return {"ph": "X", "cat": category, "name": name, "pid": 5, "tid": 6, "ts": start, "dur": length, "args": arguments}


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
        _event("cuda_runtime", "cudaLaunchKernel", zero, 5, correlation=1),
        _event("kernel", "a", zero + 7, 100.001, correlation=1, stream=7, **place),
        _event("cuda_runtime", "cudaEventRecord", zero + 6, 1, correlation=2),
        _event("cuda_runtime", "cudaStreamWaitEvent", zero + 8, 1, correlation=3),
        _event(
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
        _event("cuda_driver", "cuLaunchKernel", zero + 10, 5, correlation=4),
        _event("kernel", "b", zero + 110, 10, correlation=4, stream=20, **place),
        _event("gpu_user_annotation", "step", zero, 500),
        _event("user_annotation", "step", zero, 20, stream="mine"),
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
        gpuwhy.load(fixtures / FILES[0]).save("kept")
    assert (Path("kept").read_text(), os.listdir()) == ("old", ["kept"])
