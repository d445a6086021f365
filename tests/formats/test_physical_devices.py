"""Processes that each call their own GPU device 0, in an export of Nsight Systems."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import gpuwhy

# This copies the one process's kernels into a second process, and its GPU into two more.
SECOND_PROCESS = """
    create table copied as select * from CUPTI_ACTIVITY_KIND_KERNEL;
    update copied set globalPid = globalPid + (1 << 24);
    insert into CUPTI_ACTIVITY_KIND_KERNEL select * from copied;
    create table gpu as select * from TARGET_INFO_GPU;
    update gpu set id = 1, name = 'GPU 1';
    insert into TARGET_INFO_GPU select * from gpu;
    update gpu set id = 2, name = 'GPU 2';
    insert into TARGET_INFO_GPU select * from gpu;
    drop table if exists TARGET_INFO_CUDA_DEVICE;
    create table TARGET_INFO_CUDA_DEVICE (gpuId integer, cudaId integer, pid integer);
"""


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (([1], [2]), [(0, "GPU 1"), (1, "GPU 2")]),
        (([2], [1]), [(1, "GPU 2"), (0, "GPU 1")]),
        (([2], [2]), [(0, "GPU 2"), (0, "GPU 2")]),
        (([1, 2], [2]), [(0, "GPU 1"), (1, "GPU 2")]),
        (([2, 1], [2, 1]), [(0, "GPU 2"), (0, "GPU 2")]),
    ],
)
def test_device_0_is_the_first_gpu_that_each_process_can_see(fixtures, visible, expected):
    Path("two.sqlite").write_bytes(gzip.decompress((fixtures / "fork_join.base.sqlite.gz").read_bytes()))
    first = int(gpuwhy.load("two.sqlite").activities.process[0])
    seen = [(gpu, ordinal, first + place) for place, gpus in enumerate(visible) for ordinal, gpu in enumerate(gpus)]
    with closing(sqlite3.connect("two.sqlite")) as database:
        database.executescript(SECOND_PROCESS)
        database.executemany("insert into TARGET_INFO_CUDA_DEVICE values (?, ?, ?)", seen)
        database.commit()

    trace = gpuwhy.load("two.sqlite")

    names = {row["device"]: row["name"] for row in trace.table("devices").to_pylist()}
    placed = sorted(set(zip(trace.activities.process.tolist(), trace.activities.device.tolist(), strict=True)))
    assert [(device, names[device]) for _, device in placed] == expected
