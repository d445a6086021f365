"""CUPTI and the recorder write 0xFFFFFFFF for "none". Every reader makes that a null, and never a large id."""

import gzip
import json
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from samples import event, nvprof_database

import gpuwhy
from gpuwhy.recording.spool.collect import collect
from gpuwhy.recording.spool.records import _LAYOUTS, MAGIC, Fact
from gpuwhy.trace.model import Origin
from gpuwhy.trace.tracers import GPUWHY

NONE = 0xFFFFFFFF
LIMITS = ["multiprocessors", "copy_engines", "max_warps", "max_blocks", "max_registers", "max_shared"]


def values(trace, table, *columns):
    """Return the distinct values that these columns hold between them."""
    return {value for column in columns for value in trace.table(table)[column].to_pylist()}


def changed(database, script):
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)
    return gpuwhy.load(database)


def block(kind, content):
    return struct.pack("=II", kind, len(content)) + content


def record(name, **fields):
    """Return a block of one record, whose other fields are 0."""
    layout = _LAYOUTS[name]
    row = np.zeros(1, layout)
    for field, value in fields.items():
        row[field] = value
    return block(list(_LAYOUTS).index(name) + 1, row.tobytes())


def recorded(*records):
    facts = [record("facts", key=key, value=41) for key in (Fact.PROCESS, Fact.CUPTI_VERSION, Fact.FINISHED)]
    Path("41.spool").write_bytes(b"".join([MAGIC, block(0, b"name\0"), *facts, *records]))
    return collect(Path(), Origin(GPUWHY)).trace


@pytest.mark.parametrize("kind", ["kernels", "transfers", "host_functions"])
def test_recorded_work(kind):
    trace = recorded(record(kind, start=1, end=2, device=NONE, context=NONE, stream=NONE))
    assert values(trace, "activities", "device", "context", "stream") == {None}


def test_a_recorded_call_and_what_it_acts_on():
    call = record("calls", start=1, end=2, correlation=5, result=NONE)
    no_device = recorded(
        call, record("operands", correlation=5, context=1, stream=NONE), record("contexts", context=1, device=NONE)
    )
    assert values(no_device, "calls", "result", "device", "stream") == {None}
    no_context = recorded(
        call, record("operands", correlation=5, context=NONE, stream=7), record("streams", context=NONE, stream=7)
    )
    assert values(no_context, "calls", "context") == {None}


def test_recorded_streams_and_devices():
    numbers = ["device", "compute_capability", *LIMITS]
    trace = recorded(
        record("contexts", context=NONE, null_stream=NONE),
        record("streams", context=NONE, stream=NONE),
        record("devices", **dict.fromkeys(numbers, NONE)),
    )
    assert values(trace, "streams", "context", "stream") == {None}
    assert values(trace, "devices", *numbers) == {None}


def test_an_export_of_nsight_systems(fixtures):
    Path("export").write_bytes(gzip.decompress((fixtures / "blocking_copy.slow.sqlite.gz").read_bytes()))
    trace = changed(
        "export",
        f"""
        update TARGET_INFO_CUDA_CONTEXT_INFO set nullStreamId = {NONE};
        update TARGET_INFO_CUDA_STREAM set streamId = {NONE};
        update TARGET_INFO_CUDA_DEVICE set cudaId = {NONE};
        update TARGET_INFO_GPU set cuDevice = {NONE}, smCount = {NONE}, maxShmemPerSm = {NONE};
        create table CUPTI_ACTIVITY_KIND_GRAPH_TRACE as
            select start, end, globalPid, {NONE} as graphExecId from CUPTI_ACTIVITY_KIND_KERNEL;
        """,
    )
    assert values(trace, "streams", "stream") == {None}
    assert values(trace, "devices", "device", "multiprocessors", "max_shared") == {None}
    assert "graph" in values(trace, "activities", "kind")
    assert values(trace, "activities", "graph") == {None}


def test_a_database_of_nvprof():
    kind = "CUPTI_ACTIVITY_KIND_"
    trace = changed(
        nvprof_database("database"),
        f"""
        create table {kind}CONTEXT as select 1 as contextId, {NONE} as deviceId, {NONE} as nullStreamId;
        create table {kind}STREAM as select {NONE} as contextId, {NONE} as streamId, 1 as flag;
        create table {kind}SYNCHRONIZATION as select 2 as correlationId, 1 as contextId;
        update {kind}DEVICE set id = {NONE};
        alter table {kind}DEVICE add numMemcpyEngines default {NONE};
        """,
    )
    assert values(trace, "calls", "context") == values(trace, "streams", "context") == {1, None}
    assert values(trace, "calls", "device") == values(trace, "streams", "stream") == {None}
    assert values(trace, "devices", "device", "copy_engines") == {None}


def test_a_pytorch_trace_that_places_a_kernel_by_its_layout():
    kernel = event("kernel", "k", 5, 9) | {"pid": NONE, "tid": f"stream {NONE}"}
    Path("trace").write_text(json.dumps({"traceEvents": [kernel], "deviceProperties": [{"id": NONE}]}))
    trace = gpuwhy.load("trace")
    assert values(trace, "activities", "device", "stream") == values(trace, "devices", "device") == {None}


def test_a_log():
    Path("log").write_text(
        f"Start (ns),Duration (ns),Name,Result\n100,5,cudaLaunchKernel,{NONE}\n"
        f"Start (ns),Duration (ns),Ctx,Strm,Name\n110,50,{NONE},{NONE},k\n"
    )
    trace = gpuwhy.load("log")
    assert values(trace, "calls", "result") == values(trace, "activities", "context", "stream") == {None}
