"""Records every scene with gpuwhy and then with Nsight Systems, and compares counts and kernel time.

python benchmarks/against_nsys.py FOLDER [--nsys PATH] [--importer PATH] [--only record|compare]
"""

import sqlite3

import pyarrow.compute as pc
from nsight import exported, parse_arguments, profile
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


def theirs(export):
    """Read with plain SQL, so that gpuwhy's own reader has no part in it."""
    database = sqlite3.connect(export)
    kernels, time = database.execute("select count(*), sum(end - start) from CUPTI_ACTIVITY_KIND_KERNEL").fetchone()
    has_copies = database.execute("select 1 from sqlite_master where name = 'CUPTI_ACTIVITY_KIND_MEMCPY'").fetchone()
    copies = database.execute("select count(*) from CUPTI_ACTIVITY_KIND_MEMCPY").fetchone()[0] if has_copies else 0
    return kernels, copies, time


def ours(stem):
    activities = gpuwhy.load(f"{stem}.gpuwhy").table("activities")
    kernels, copies = (activities.filter(pc.field("kind") == kind) for kind in ("kernel", "copy"))
    return len(kernels), len(copies), pc.sum(pc.subtract(kernels["end"], kernels["start"])).as_py()


def main():
    arguments = parse_arguments(__doc__)
    rows = []
    for case in CASES:
        stem = arguments.folder / file_name(case)
        if arguments.only != "compare":
            record(case, f"{stem}.gpuwhy")
            profile(arguments, stem, command(case))
        if arguments.only != "record":
            a, b = ours(stem), theirs(exported(arguments, stem))
            counts = [f"{a[i]}" if a[i] == b[i] else f"{a[i]}, but nsys has {b[i]}" for i in (0, 1)]
            rows.append([case, *counts, f"{a[2] / 1e6:.2f}", f"{b[2] / 1e6:.2f}", f"{a[2] / b[2] - 1:+.1%}"])
    if rows:
        print_table(["Program", "Kernels", "Copies", "Kernel ms", "nsys", "Difference"], rows)


if __name__ == "__main__":
    main()
