import itertools
import os
import tempfile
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
    kernels: Annotated[bool, typer.Option("--kernels", help="Also scan the kernels' code for async copies.")] = False,
) -> None:
    """Record a program, save the trace and report on it. Exits as the program does."""
    from gpuwhy.recording.recorder import recorder

    if output is not None:
        require_writable(output)
    with recorder(scans_kernels=kernels) as session:
        status = session.run(command)
        trace = session.trace_or_reason(command, warn)
    try:
        if trace:
            save_and_report(trace, output or unused_name(Path(trace.origin.program).stem), range_name, to_stderr=True)
    except GpuwhyError as error:  # the status stays the program's
        warn(str(error))
    raise typer.Exit(status)


def require_writable(file: str) -> None:
    if os.path.isdir(file) or not (os.access(Path(file).parent, os.W_OK) or os.access(file, os.W_OK)):
        raise GpuwhyError(f"Cannot write {file}, so nothing was started. Name a file in a writable folder.")


def unused_name(stem: str) -> str:
    names = (f"{stem}{f'-{number}' * (number > 1)}.gpuwhy" for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def save_somewhere(trace: "Trace", file: str) -> str:
    try:
        trace.save(file)
    except GpuwhyError as error:  # the run may have taken hours
        warn(str(error))
        file = os.path.join(tempfile.mkdtemp(prefix="gpuwhy-"), Path(file).name)
        trace.save(file)
    return file


def save_and_report(trace: "Trace", file: str, range_name: str | None, to_stderr: bool) -> None:
    from gpuwhy import api
    from gpuwhy.output.report_text import show_report

    file = save_somewhere(trace, file)
    warn(f"Saved {file}")
    result = api.report(trace, range=range_name)
    present(result, False, lambda page: show_report(page, result, file), to_stderr)
