"""Records each slow program, predicts the time of its fix, runs the fixed program untraced, and prints the table.

python benchmarks/predictions.py [--keep FOLDER] [--reuse] [SCENE...]
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from scenes import GPUWHY, command, file_name, pass_time_ns, print_table, record

import gpuwhy

# The slow program, the fixed variant, and the change between them.
CASES = [
    ("pipeline pageable", "overlapped", "pageable-copy"),
    ("pipeline one_stream", "overlapped", "serial-copies"),
    ("host_func callbacks", "none", "host-function"),
    ("sync_loop sync", "nosync", "needless-sync"),
    ("alloc_loop malloc_free", "hoisted", "allocation"),
    ("default_stream blocking", "nonblocking", "default-stream"),
    ("two_threads device_sync", "stream_sync", "device-sync"),
    ("fork_join base", "side_2x", "side_branch=2"),
    ("fork_join base", "main_2x", "main_branch=2"),
    ("frames slow", "fixed", "pageable-copy serial-copies"),
    ("solver slow", "fixed", "readback allocation"),
    ("train item", "deferred", "readback"),
    ("feed pageable", "pinned", "pageable-copy"),
    ("resnet item", "deferred", "readback"),
    ("vit pageable", "pinned", "pageable-copy"),
    ("jacobi item", "deferred", "readback"),
    ("loader inline", "workers", "host-bound"),
    ("tiny_kernels launches", "graph", "launch-bound"),
    ("small_model eager", "graph", "launch-bound"),
    ("encoder eager", "graph", "launch-bound"),
]


def measure(cases, folder, runs):
    subprocess.run([*GPUWHY, "calibrate"], check=True)
    measured = {}
    for slow, variant, _ in cases:
        record(slow, folder / f"{file_name(slow)}.gpuwhy")
        fixed = f"{slow.split()[0]} {variant}"
        measured[f"{slow}/{variant}"] = statistics.median(pass_time_ns(command(fixed)) for _ in range(runs))
        (folder / "measured.json").write_text(json.dumps(measured))


def compare(cases, folder):
    measured, rows, errors, held = json.loads((folder / "measured.json").read_text()), [], [], 0
    for slow, variant, change in cases:
        trace = gpuwhy.load(folder / f"{file_name(slow)}.gpuwhy")
        fixes = [word for word in change.split() if "=" not in word]
        faster = {word.split("=")[0]: float(word.split("=")[1]) for word in change.split() if "=" in word}
        result = gpuwhy.whatif(trace, range="work", fix=fixes, faster=faster)
        report = gpuwhy.report(trace, range="work")
        predicted = statistics.median(instance.predicted_ns for instance in result.instances)
        low, high = (predicted * bound / result.predicted_ns for bound in (result.low_ns, result.high_ns))
        truth = measured[f"{slow}/{variant}"]
        held += low <= truth <= high
        if "launch-bound" not in fixes:
            errors.append(abs(predicted / truth - 1))
        kinds = [finding.kind for finding in report.findings if not finding.is_minor]
        rank = ", ".join(str(kinds.index(fix) + 1) if fix in kinds else "missed" for fix in fixes) or "-"
        times = [f"{ns / 1e6:.2f}" for ns in (result.recorded_ns / len(result.instances), predicted, truth)]
        in_range = f"{low / 1e6:.2f} to {high / 1e6:.2f}" + " (missed)" * (not low <= truth <= high)
        rows.append([slow, change, rank, *times, f"{predicted / truth - 1:+.1%}", in_range])
    print(f"\n{report.devices[0]}, milliseconds a pass\n")
    print_table(["Program", "Change", "Rank", "Recorded", "Predicted", "Measured", "Error", "Range"], rows)
    if errors:
        median, mean = statistics.median(errors), statistics.mean(errors)
        print(f"\nError without graphs: median {median:.1%}, mean {mean:.1%}, worst {max(errors):.1%}.")
    print(f"{held} of {len(rows)} ranges hold the measured time.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*")
    parser.add_argument("--runs", type=int, default=3, help="untraced runs of each fixed program")
    parser.add_argument("--keep", type=Path, help="keep the recordings and measurements in this folder")
    parser.add_argument("--reuse", action="store_true", help="predict from what --keep holds; needs no GPU")
    arguments = parser.parse_args()
    cases = [case for case in CASES if not arguments.scenes or case[0].split()[0] in arguments.scenes]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if not arguments.reuse:
            measure(cases, folder, arguments.runs)
        compare(cases, folder)


if __name__ == "__main__":
    main()
