import itertools
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwhy.cli.shared import RangeName, present, warn
from gpuwhy.trace.errors import GpuwhyError

if TYPE_CHECKING:
    from gpuwhy.trace.model import Trace


def run(
    command: Annotated[list[str], typer.Argument(metavar="PROGRAM [ARGS]...", help="Any program that uses CUDA.")],
    output: Annotated[
        str | None,
        typer.Option("-o", "--output", metavar="FILE", help="Default: PROGRAM.gpuwhy, numbered if it exists."),
    ] = None,
    range_name: RangeName = None,
) -> None:
    """Record a program, save the trace and report on it. Exits as the program does."""
    from gpuwhy.recording.recorder import recorder

    name = program_name(command)
    if output is not None and (
        os.path.isdir(output) or (not os.access(Path(output).parent, os.W_OK) and not os.access(output, os.W_OK))
    ):
        raise GpuwhyError(
            f"Cannot write {output}, so the program was not started. Give -o a file in a writable folder."
        )
    with recorder() as session:
        status = session.run(command)
        collected = session.collect(name)
    if not collected.trace:
        warn(f"Nothing was recorded. {' '.join(collected.problems) or session.why_nothing_was_traced(name)}")
        raise typer.Exit(status)
    for problem in collected.problems:
        warn(f"A process was not recorded. {problem}")
    try:
        save_and_report(collected.trace, output or unused_name(Path(name).stem), range_name, to_stderr=True)
    except GpuwhyError as error:  # the status stays the program's
        warn(str(error))
    raise typer.Exit(status)


def program_name(command: Sequence[str]) -> str:
    """For an interpreter, its script or module."""
    name = Path(command[0]).name
    if re.fullmatch(r"python[\d.]*|torchrun|(ba)?sh", name):
        for before, word in itertools.pairwise(command):
            if before == "-c":
                break
            if word.endswith((".py", ".sh")) or before == "-m":
                return Path(word).name
    return name


def unused_name(stem: str) -> str:
    names = (f"{stem}{f'-{number}' * (number > 1)}.gpuwhy" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def save_and_report(trace: "Trace", file: str, range_name: str | None, to_stderr: bool) -> None:
    from gpuwhy import api
    from gpuwhy.output.report_text import show_report

    try:
        trace.save(file)
    except GpuwhyError as error:  # the run may have taken hours
        warn(str(error))
        file = os.path.join(tempfile.mkdtemp(prefix="gpuwhy-"), Path(file).name)
        trace.save(file)
    warn(f"Saved {file}")
    result = api.report(trace, range=range_name)
    present(result, False, lambda page: show_report(page, result, file), to_stderr)
