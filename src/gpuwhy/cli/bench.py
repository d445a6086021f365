"""The `bench` verb, which times a program over repeated runs."""

from typing import Annotated

import typer

from gpuwhy.cli.shared import AsJson, RangeName, present, warn
from gpuwhy.support.errors import GpuwhyError


def bench(
    command: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARGS]...", help="Its output is discarded.")],
    runs: Annotated[int | None, typer.Option(metavar="N", help="Default: until the intervals are tight.")] = None,
    seconds: Annotated[float, typer.Option(metavar="S", help="Start no run after this, once there are three.")] = 30,
    everything: Annotated[bool, typer.Option("--all", help="Show every kernel and range.")] = False,
    range_name: RangeName = None,
    as_json: AsJson = False,
) -> None:
    """Time a program's kernels and ranges over repeated runs."""
    from gpuwhy.experiments.bench.program import bench_program
    from gpuwhy.output.terminal.bench_text import show_program_benchmark

    if (runs is not None and runs < 1) or not seconds >= 0:
        raise GpuwhyError("--runs must be 1 or more, and --seconds 0 or more.")
    result = bench_program(command, runs, seconds, range_name, warn)
    present(result, as_json, lambda screen: show_program_benchmark(screen, result, everything))
