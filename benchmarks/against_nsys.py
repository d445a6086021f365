"""Records every scene with gpuwhy and then with Nsight Systems, and compares counts and kernel time.

python benchmarks/against_nsys.py FOLDER [--nsys PATH] [--only record|compare]

Comparing needs no GPU. An nsys that leaves only .qdstrm files needs --importer, the path of QdstrmImporter.
"""

import argparse
import sqlite3
import subprocess
from pathlib import Path

import pyarrow.compute as pc
from scenes import command, file_name, print_table, record

import gpuwhy

VARIANTS = {
    "blocking_copy": ["slow passes=2"],
    "pipeline": ["pageable", "one_stream", "overlapped"],
    "copies_per_kernel": ["1", "2", "5"],
    "host_func": ["callbacks", "events", "none"],
    "malloc_launch": ["between passes=30", "upfront passes=30"],
    "sync_loop": ["sync", "nosync"],
    "alloc_loop": ["malloc_free", "hoisted"],
    "tiny_kernels": ["launches", "graph"],
    "default_stream": ["blocking", "nonblocking"],
    "fork_join": ["base", "side_2x", "main_2x"],
    "queue_full": ["slow passes=2"],
    "two_threads": ["device_sync", "stream_sync"],
    "launch_storm": ["slow kernels=10000"],
    "train": ["item", "deferred"],
    "feed": ["pageable", "pinned"],
    "small_model": ["eager", "graph"],
}
CASES = [f"{scene} {variant}" for scene, variants in VARIANTS.items() for variant in variants]


def quietly(*words):
    return subprocess.run(list(map(str, words)), capture_output=True, check=False)


def record_both(case, stem, nsys):
    record(case, f"{stem}.gpuwhy")
    options = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--cuda-graph-trace=node", "-f", "true"]
    quietly(nsys, "profile", *options, "-o", f"{stem}.nsys-rep", *command(case))


def theirs(stem, nsys, importer):
    """Read with plain SQL, so that gpuwhy's own reader has no part in it."""
    if not Path(f"{stem}.nsys-rep").exists():
        quietly(importer, "-i", f"{stem}.qdstrm", "-o", f"{stem}.nsys-rep").check_returncode()
    if not Path(f"{stem}.sqlite").exists():
        quietly(nsys, "export", "--type", "sqlite", "-o", f"{stem}.sqlite", f"{stem}.nsys-rep").check_returncode()
    database = sqlite3.connect(f"{stem}.sqlite")
    kernels, time = database.execute("select count(*), sum(end - start) from CUPTI_ACTIVITY_KIND_KERNEL").fetchone()
    has_copies = database.execute("select 1 from sqlite_master where name = 'CUPTI_ACTIVITY_KIND_MEMCPY'").fetchone()
    copies = database.execute("select count(*) from CUPTI_ACTIVITY_KIND_MEMCPY").fetchone()[0] if has_copies else 0
    return kernels, copies, time


def ours(stem):
    activities = gpuwhy.load(f"{stem}.gpuwhy").table("activities")
    kernels, copies = (activities.filter(pc.field("kind") == kind) for kind in ("kernel", "copy"))
    return len(kernels), len(copies), pc.sum(pc.subtract(kernels["end"], kernels["start"])).as_py()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--nsys", default="nsys")
    parser.add_argument("--importer", default="QdstrmImporter")
    parser.add_argument("--only", choices=["record", "compare"])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for case in CASES:
        stem = arguments.folder / file_name(case)
        if arguments.only != "compare":
            record_both(case, stem, arguments.nsys)
        if arguments.only != "record":
            a, b = ours(stem), theirs(stem, arguments.nsys, arguments.importer)
            counts = [f"{a[i]}" if a[i] == b[i] else f"{a[i]}, but nsys has {b[i]}" for i in (0, 1)]
            rows.append([case, *counts, f"{a[2] / 1e6:.2f}", f"{b[2] / 1e6:.2f}", f"{a[2] / b[2] - 1:+.1%}"])
    if rows:
        print_table(["Program", "Kernels", "Copies", "Kernel ms", "nsys", "Difference"], rows)


if __name__ == "__main__":
    main()
