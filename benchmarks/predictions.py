"""Records each slow program, predicts the time of its fix, runs the fixed program untraced, and prints the table.

python benchmarks/predictions.py [--seed N]... [--tracer NAME]... [--keep FOLDER] [--reuse] [SCENE...]

Each seed stands for other sizes. The traced and the untraced programs take turns, a pass each.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import nsight
from prediction_cases import CASES
from scenes import GPUWHY, IN_PYTHON, command, print_table
from turns import Contestant, dismiss

import gpuwhy

TRACERS = ("gpuwhy", "nsys", "kineto")


class Outcome(NamedTuple):
    """An outcome is one prediction and the measurement that it is held against, in nanoseconds a pass."""

    cells: list[str]
    is_graph: bool
    recorded: float
    predicted: float
    low: float
    high: float
    measured: float

    @property
    def error(self):
        return self.predicted / self.measured - 1

    @property
    def is_in_range(self):
        return self.low <= self.measured <= self.high


def under_tracer(tracer, stem, words, arguments):
    return {
        "gpuwhy": [*GPUWHY, "run", "-o", f"{stem}.gpuwhy", "--range", "work", "--", *words],
        "nsys": nsight.under_nsys(arguments, stem, words),
        "kineto": [*words, "--kineto", f"{stem}.json.gz"],
    }[tracer]


def programs(case, seed, arguments):
    """Return the commands that take turns for one case at one size, by name."""
    stem = arguments.keep / case.name(seed)
    slow, fixed = (command(" ".join([case.scene, variant, *case.options(seed)])) for variant in (case.slow, case.fixed))
    tracers = [tracer for tracer in arguments.tracer if tracer != "kineto" or case.scene in IN_PYTHON]
    commands = {tracer: under_tracer(tracer, stem, slow, arguments) for tracer in tracers}
    commands |= {f"fixed-{number}": fixed for number in range(arguments.runs)}
    if arguments.both:
        commands |= {"slow": slow, "traced-fix": under_tracer("gpuwhy", f"{stem}.fixed", fixed, arguments)}
    return commands


def measure(case, seed, arguments):
    with tempfile.TemporaryDirectory() as pipes:
        field = {name: Contestant(Path(pipes, name), words) for name, words in programs(case, seed, arguments).items()}
        everyone = list(field.values())
        for one in everyone:
            one.answer()
        for _ in range(arguments.rounds):
            for one in random.sample(everyone, len(everyone)):
                one.take_turn()
        dismiss(everyone)
    times = {name: one.times for name, one in field.items()}
    (arguments.keep / f"{case.name(seed)}.times.json").write_text(json.dumps(times))


def recording(tracer, stem, arguments):
    if tracer == "nsys":
        return nsight.exported(arguments, stem)
    return f"{stem}.json.gz" if tracer == "kineto" else f"{stem}.gpuwhy"


def predict(case, seed, tracer, times, arguments):
    trace = gpuwhy.load(recording(tracer, arguments.keep / case.name(seed), arguments))
    fixes = [word for word in case.change.split() if "=" not in word]
    faster = {word.split("=")[0]: float(word.split("=")[1]) for word in case.change.split() if "=" in word}
    result = gpuwhy.whatif(trace, range="work", fix=fixes, faster=faster)
    kinds = [finding.kind for finding in gpuwhy.report(trace, range="work").findings if not finding.is_minor]
    rank = ", ".join(str(kinds.index(fix) + 1) if fix in kinds else "missed" for fix in fixes) or "-"
    predicted = statistics.median(instance.predicted_ns for instance in result.instances)
    return Outcome(
        cells=[" ".join([case.scene, case.slow, *case.options(seed)]), tracer, case.change, rank],
        is_graph="launch-bound" in fixes,
        recorded=result.recorded_ns / len(result.instances),
        predicted=predicted,
        low=predicted * result.low_ns / result.predicted_ns,
        high=predicted * result.high_ns / result.predicted_ns,
        measured=statistics.median(time for name in times if name.startswith("fixed") for time in times[name]),
    )


def outcomes(cases, arguments):
    for case, seed in cases:
        file = arguments.keep / f"{case.name(seed)}.times.json"
        times = json.loads(file.read_text()) if file.exists() else {}
        yield from (predict(case, seed, tracer, times, arguments) for tracer in arguments.tracer if tracer in times)


def row_of(outcome):
    times = [f"{ns / 1e6:.2f}" for ns in (outcome.recorded, outcome.predicted, outcome.measured)]
    bounds = f"{outcome.low / 1e6:.2f} to {outcome.high / 1e6:.2f}"
    return [*outcome.cells, *times, f"{outcome.error:+.1%}", bounds if outcome.is_in_range else f"{bounds} (missed)"]


def show(results):
    header = ["Program", "Tracer", "Change", "Rank", "Recorded", "Predicted", "Measured", "Error", "Range"]
    print_table(header, map(row_of, results))
    print(f"\nTimes are milliseconds a pass. {sum(one.is_in_range for one in results)} of {len(results)} are in range.")
    if others := [one for one in results if not one.is_graph]:
        errors = [abs(one.error) for one in others]
        median, mean = statistics.median(errors), statistics.mean(errors)
        bias = statistics.median(one.error for one in others)
        width = statistics.median((one.high - one.low) / one.predicted for one in others)
        print(f"Error without graphs: median {median:.1%}, mean {mean:.1%}, worst {max(errors):.1%}.")
        print(f"Their median signed error is {bias:+.1%}, and their median range is {width:.1%} wide.")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*")
    parser.add_argument("--seed", type=int, action="append", help="draws the sizes; 0, the default, is a scene's own")
    parser.add_argument("--tracer", choices=TRACERS, action="append", help="the default is gpuwhy")
    parser.add_argument("--runs", type=int, default=3, help="untraced processes of each fixed program")
    parser.add_argument("--rounds", type=int, default=5, help="passes of each process")
    parser.add_argument("--both", action="store_true", help="also time the slow program, and record the fixed one")
    parser.add_argument("--keep", type=Path, help="keep the recordings and measurements in this folder")
    parser.add_argument("--only", choices=["record", "compare"], help="comparing what --keep holds needs no GPU")
    parser.add_argument("--reuse", dest="only", action="store_const", const="compare", help="is --only compare")
    parser.add_argument("--nsys", default="nsys")
    parser.add_argument("--importer", default="QdstrmImporter")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    arguments.tracer = arguments.tracer or ["gpuwhy"]
    wanted = [case for case in CASES if not arguments.scenes or case.scene in arguments.scenes]
    cases = [(case, seed) for seed in arguments.seed or [0] for case in wanted if case.sizes or not seed]
    with tempfile.TemporaryDirectory() as scratch:
        arguments.keep = arguments.keep or Path(scratch)
        arguments.keep.mkdir(parents=True, exist_ok=True)
        if arguments.only != "compare":
            subprocess.run([*GPUWHY, "calibrate"], check=True)
            for case, seed in cases:
                measure(case, seed, arguments)
        if arguments.only != "record":
            show(list(outcomes(cases, arguments)))


if __name__ == "__main__":
    main()
