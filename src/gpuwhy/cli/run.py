import itertools
import os
import re
import shlex
import signal
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwhy.cli.shared import RangeName, nanoseconds, present, warn
from gpuwhy.support.errors import GpuwhyError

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
    torch: Annotated[bool, typer.Option("--torch", help="Also record PyTorch's operators.")] = False,
    light: Annotated[bool, typer.Option("--light", help="Record only calls that launch, order or wait.")] = False,
    delay: Annotated[str | None, typer.Option(metavar="TIME", help="Start recording after this, as in 30s.")] = None,
    duration: Annotated[str | None, typer.Option(metavar="TIME", help="Stop recording after this, and save.")] = None,
    capture_range: Annotated[
        str | None, typer.Option(metavar="NAME", help="Record only inside this NVTX range, or cudaProfilerApi.")
    ] = None,
    on_signal: Annotated[
        str | None, typer.Option("--signal", metavar="USR1|USR2", help="Start and stop recording when gpuwhy gets it.")
    ] = None,
    max_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Stop recording at this, as in 500MB.")] = None,
) -> None:
    """Record a program, save the trace and report on it. Exits as the program does."""
    from gpuwhy.recording.machine.launchers import own_rank
    from gpuwhy.recording.recorder import Options, recorder
    from gpuwhy.recording.window import CaptureSchedule

    if output is not None:
        require_writable(output)
    schedule = CaptureSchedule(_seconds(delay), _seconds(duration), _signal_number(on_signal), _byte_count(max_size))
    rank, windows = own_rank(), 0

    def deliver(trace: "Trace | None") -> None:
        nonlocal windows
        windows += 1
        try:
            if trace:
                file = _file_for(trace.origin.program, output, rank, is_first=windows == 1)
                if rank is None:
                    save_and_report(trace, file, range_name or capture_range, to_stderr=True)
                else:
                    _save_rank(trace, file, rank)
        except GpuwhyError as error:  # the status stays the program's
            warn(str(error))

    def on_window(change: str) -> None:
        warn(change)
        if not session.window.is_open:
            session.window.settle()
            deliver(session.trace_or_reason(command, warn))

    with recorder(Options(kernels, light, torch, capture_range, schedule)) as session:
        if on_signal:
            warn(f"`kill -{on_signal.upper().removeprefix('SIG')} {os.getpid()}` starts recording, and again stops it.")
        status = session.run(command, on_window=on_window)
        trace = session.trace_or_reason(command, warn) if session.window.is_open or not windows else None
    deliver(trace)  # once the spool is gone, which on a full disk makes room
    raise typer.Exit(status)


def _seconds(text: str | None) -> float | None:
    """A plain number is seconds, as for nsys."""
    return None if text is None else nanoseconds(f"{text}s" if text[-1:].isdigit() else text) / 1e9


def _signal_number(name: str | None) -> int | None:
    if name is None:
        return None
    if (full_name := f"SIG{name.upper().removeprefix('SIG')}") not in ("SIGUSR1", "SIGUSR2"):
        raise GpuwhyError(f"--signal takes USR1 or USR2, not {name}.")
    return int(getattr(signal, full_name))


def _byte_count(text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+\.?\d*) ?([kmg])(i?)b?", text.lower())) or not float(match[1]):
        raise GpuwhyError(f"Cannot read the size '{text}'. Write a number and kB, MB or GB, as in 500MB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** (1 + "kmg".index(match[2])))


def _file_for(program: str, output: str | None, rank: int | None, is_first: bool) -> str:
    """Only a name that the user gave is written over, and only once."""
    if output and rank is None and is_first:
        return output
    stem = output.removesuffix(".gpuwhy") if output else Path(program).stem
    stem += "" if rank is None else f".rank{rank}"
    return f"{stem}.gpuwhy" if output and is_first else unused_name(stem)


def _save_rank(trace: "Trace", file: str, rank: int) -> None:
    """A report from each rank would be unreadable."""
    file = save_somewhere(trace, file)
    everyone = "*".join(map(shlex.quote, re.split(r"(?<=\.rank)0(?=[^/]*$)", file)))
    warn(f"Saved {file}" + f". For the whole job: gpuwhy report {everyone}" * (rank == 0))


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
    from gpuwhy.output.terminal.report_text import show_report
    from gpuwhy.trace.tables.processes import Processes

    file = save_somewhere(trace, file)
    warn(
        f"Saved {file}"
        + f". By rank: gpuwhy report --ranks {shlex.quote(file)}" * (len(set(trace[Processes].rank)) > 1)
    )
    result = api.report(trace, range=range_name)
    present(result, False, lambda screen: show_report(screen, result, file), to_stderr)
