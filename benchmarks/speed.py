"""What an analysis costs, beside `nsys analyze` and HolisticTraceAnalysis, and how that grows. Needs no GPU."""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import generated
from measuring import cost_of

import gpuwhy

GPUWHY = Path(sys.executable).with_name("gpuwhy")
EXPORTS = ("tiny_kernels.launches", "fork_join.base", "host_func.callbacks")
SHAPES = {
    "1,000 streams": lambda trace: generated.with_streams(trace, 1000),
    "100 threads": lambda trace: generated.with_threads(trace, 100),
    "ranges 10,000 deep": lambda trace: generated.with_nesting(trace, 10_000),
}


def medians(commands, rounds):
    """Seconds and bytes of each command, in interleaved rounds."""
    costs = [[cost_of(*command) for command in commands] for _ in range(rounds)]
    return [tuple(map(statistics.median, zip(*runs, strict=True))) for runs in zip(*costs, strict=True)]


def report(path):
    return GPUWHY, "report", path, "--json"


def beside(name, records, ours, theirs):
    cells = (f"{seconds:.1f} s, {memory / 1e6:,.0f} MB" for seconds, memory in (ours, theirs))
    print(f"| {name} | {records / 1e6:.1f} M | {' | '.join(cells)} | {theirs[0] / ours[0]:.1f} |", flush=True)


def against_peers(folder, arguments):
    print("| Trace | Records | gpuwhy | Peer | Ratio |\n|---|---|---|---|---|")
    for name in EXPORTS if arguments.nsys else ():
        records = generated.long_export(folder / "long.sqlite", 1_800_000, f"{name}.sqlite.gz")
        commands = report(folder / "long.sqlite"), (arguments.nsys, "analyze", folder / "long.sqlite")
        beside(f"`{name}`, against `nsys analyze`", records, *medians(commands, arguments.rounds))
    if arguments.hta:
        (profile := folder / "hta" / "rank0.json").parent.mkdir()
        generated.long_profile(profile, 200e6)
        commands = report(profile), (arguments.hta, Path(__file__).with_name("hta_critical_path.py"), profile.parent)
        records = generated.records_in(gpuwhy.load(profile))
        beside("200 MB of PyTorch JSON, against HTA", records, *medians(commands, arguments.rounds))


def growth(folder, arguments):
    def export(path, records):
        return generated.long_export(path, records, f"{EXPORTS[0]}.sqlite.gz")

    def profile(path, records):
        generated.long_profile(path, 100 * records)
        return generated.records_in(gpuwhy.load(path))

    def shaped(change):
        def write(path, records):
            (trace := change(generated.repeated(records))).save(path)
            return generated.records_in(trace)

        return write

    writers = {"Nsight Systems export": export, "PyTorch JSON": profile}
    writers |= {f"`.gpuwhy`, {name}": shaped(change) for name, change in SHAPES.items()}
    print("\n| Trace | File | Records | Time | Growth | Memory | Beyond 150 MB, a record |\n" + "|---" * 7 + "|")
    for name, write in writers.items():
        write(folder / "small", arguments.records // 10)
        records = write(folder / "large", arguments.records)
        (short, _), (long, memory) = medians([report(folder / "small"), report(folder / "large")], arguments.rounds)
        size = f"{(folder / 'large').stat().st_size / 1e6:,.0f} MB | {records / 1e6:.1f} M"
        costs = f"{long:.1f} s | {long / short:.1f} | {memory / 1e6:,.0f} MB | {(memory - 150e6) / records:.0f} B"
        print(f"| {name} | {size} | {costs} |", flush=True)


def saved_files(folder, arguments):
    """Exact copies would pack better than a real run, so the gaps vary."""
    fixture, export, saved = f"{EXPORTS[0]}.sqlite.gz", folder / "long.sqlite", folder / "long.gpuwhy"
    records = generated.long_export(export, 1_800_000, fixture)
    generated.repeated(records, generated.FIXTURES / fixture).save(saved)
    times = []
    for _ in range(arguments.rounds):
        start = time.perf_counter()
        gpuwhy.load(saved)
        times.append(time.perf_counter() - start)
    share, speed = saved.stat().st_size / export.stat().st_size, records / statistics.median(times)
    print(f"\nA saved file takes {share:.0%} of the export's size, and opens at {speed / 1e6:.0f} M records a second.")
    print(f"`gpuwhy --help` takes {medians([(GPUWHY, '--help')], 11)[0][0] * 1e3:.0f} ms.")


if __name__ == "__main__":
    parts = {"peers": against_peers, "growth": growth, "files": saved_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", help="the path of nsys")
    parser.add_argument("--hta", help="a Python that has HolisticTraceAnalysis")
    parser.add_argument("--records", type=int, default=20_000_000, help="of the largest traces")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        for part in [options.only] if options.only else parts:
            parts[part](Path(temporary), options)
