"""The `nvprof` verb, which stands in for nvprof, with its flags and its layout."""

import os
import platform
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from gpuwhy.cli.saving import require_writable, save_somewhere
from gpuwhy.cli.shared import refuse_to_overwrite, warn, warn_of_damage
from gpuwhy.support.errors import GpuwhyError

if TYPE_CHECKING:
    from gpuwhy.trace.model import Trace

_UNITS = ("s", "ms", "us", "ns", "col", "auto")
# As the name of a log file, these stand for the streams.
_STDOUT = "%1"
_STDERR = "%2"
_PLACEHOLDER = re.compile(r"%(?:(?P<letter>[ph%])|q\{(?P<variable>\w+)\})")
_COUNTER_FLAG = re.compile(
    r"-[mea].*|--(metrics|events|analysis-metrics|query-\w+|kernels|replay-mode|aggregate-mode|source-level-analysis"
    r"|event-collection-mode|pc-sampling-period)(=.*)?"
)
# These tune nvprof's own machinery, and mean nothing here.
_IGNORED = (
    "--concurrent-kernels --cpu-thread-tracing --device-buffer-size --device-cdp-buffer-size --openacc-profiling "
    "--openmp-profiling --profiling-semaphore-pool-size --system-profiling --unified-memory-profiling"
)


class _Sides(NamedTuple):
    """A table can cover the GPU's activities, the API's calls, both or neither."""

    gpu: bool
    api: bool


@dataclass(frozen=True)
class _Request:
    """A request says which tables to print, and in what style."""

    is_csv: bool
    unit: str
    demangle: bool
    summaries: _Sides
    traces: _Sides
    dependencies: bool

    @property
    def names_a_table(self) -> bool:
        return any(self.summaries) or any(self.traces) or self.dependencies

    def lines(self, trace: "Trace", prefix: str) -> Iterator[str]:
        from gpuwhy.analysis import Analysis
        from gpuwhy.answers.nvprof import NvprofTables
        from gpuwhy.answers.summary_log import require_timeline
        from gpuwhy.output.exports import nvprof_text
        from gpuwhy.output.exports.nvprof_cells import NvprofStyle

        if any(self.traces) or self.dependencies:
            require_timeline(trace, "That table")
        tables = NvprofTables(Analysis(trace), self.demangle)
        style = NvprofStyle(self.is_csv, self.unit)
        yield f"{prefix} Profiling result:"
        if any(self.traces):
            yield from nvprof_text.trace_lines(tables, style, self.traces.gpu, self.traces.api)
        else:
            gpu, api = self.summaries if any(self.summaries) else _Sides(gpu=True, api=True)
            yield from nvprof_text.summary_lines(tables, style, prefix, gpu, api)
        if self.dependencies:
            yield from nvprof_text.dependency_lines(tables.dependencies(), style, prefix)


def nvprof(
    command: Annotated[list[str] | None, typer.Argument(metavar="[PROGRAM [ARGS]...]")] = None,
    output: Annotated[
        str | None,
        typer.Option("-o", "--export-profile", metavar="FILE", help="Save a .gpuwhy trace; takes %p and %h."),
    ] = None,
    source: Annotated[
        str | None, typer.Option("-i", "--import-profile", metavar="FILE", help="Print any trace.")
    ] = None,
    force: Annotated[bool, typer.Option("-f", "--force-overwrite")] = False,
    summary: Annotated[bool, typer.Option("-s", "--print-summary")] = False,
    gpu_summary: Annotated[bool, typer.Option("--print-gpu-summary")] = False,
    api_summary: Annotated[bool, typer.Option("--print-api-summary")] = False,
    gpu_trace: Annotated[bool, typer.Option("--print-gpu-trace")] = False,
    api_trace: Annotated[bool, typer.Option("--print-api-trace")] = False,
    dependencies: Annotated[bool, typer.Option("--dependency-analysis")] = False,
    is_csv: Annotated[bool, typer.Option("--csv")] = False,
    unit: Annotated[str, typer.Option("-u", "--normalized-time-unit", metavar="|".join(_UNITS))] = "auto",
    demangling: Annotated[str, typer.Option(metavar="on|off")] = "on",
    log_file: Annotated[str | None, typer.Option(metavar="FILE", help="Instead of stderr; %1 is stdout.")] = None,
    children: Annotated[bool, typer.Option("--profile-child-processes")] = False,
    from_start: Annotated[str, typer.Option("--profile-from-start", metavar="on|off")] = "on",
    quiet: Annotated[bool, typer.Option("--quiet")] = False,
    ignored: Annotated[list[str] | None, typer.Option(*_IGNORED.split(), hidden=True)] = None,
) -> None:
    """nvprof's timeline flags and layout, on GPUs that nvprof cannot profile."""
    request = _Request(
        is_csv=is_csv,
        unit=unit,
        demangle=demangling == "on",
        summaries=_Sides(gpu=summary or gpu_summary, api=summary or api_summary),
        traces=_Sides(gpu=gpu_trace, api=api_trace),
        dependencies=dependencies,
    )
    _check_flags(command, source, request, switches={demangling, from_start})
    _check_files(source, output, log_file, force)
    # As in nvprof, -o replaces the default summary.
    prints_tables = not quiet and (request.names_a_table or not output)
    to_print = request if prints_tables else None
    if command:
        raise typer.Exit(_profile(command, to_print, output, log_file or _STDERR, children, from_start == "on"))
    _import_profile(str(source), to_print, output, log_file or _STDERR)


def _check_flags(command: list[str] | None, source: str | None, request: _Request, switches: set[str]) -> None:
    """Refuse what cannot be done. A flag that is not known arrives as the first word of `command`."""
    first_word = command[0] if command else ""
    if _COUNTER_FLAG.fullmatch(first_word):
        raise GpuwhyError(
            f"{first_word} is about hardware counters, which Nsight Compute reads. Run `ncu --set full PROGRAM`."
        )
    if first_word.startswith("-"):
        raise GpuwhyError(f"gpuwhy nvprof does not take {first_word}. `gpuwhy nvprof --help` lists what it takes.")
    if bool(command) == bool(source):
        raise GpuwhyError("Give either a program to profile or -i and a trace.")
    if request.unit not in _UNITS or switches - {"on", "off"}:
        raise GpuwhyError(f"-u takes {', '.join(_UNITS)}, and --demangling and --profile-from-start on or off.")
    if any(request.summaries) and any(request.traces):
        raise GpuwhyError("Ask for summaries or for traces, not for both.")


def _check_files(source: str | None, output: str | None, log_file: str | None, force: bool) -> None:
    """Refuse files that cannot or must not be written. No process has started yet, so 0 stands in for its id."""
    if output and not force and not _is_per_process(output) and os.path.isfile(_expanded(output, 0)):
        raise GpuwhyError(f"{output} exists. Add -f to overwrite it.")
    for file in (output, log_file):
        if file and file not in (_STDOUT, _STDERR):
            require_writable(_expanded(file, 0))
            refuse_to_overwrite(source or "", file)


def _is_per_process(name: str) -> bool:
    return "%p" in name


def _expanded(name: str, process: int) -> str:
    """Fill in the placeholders of a file's name: %p is the process, %h the host, %q{NAME} a variable and %% a %."""

    def value(match: re.Match[str]) -> str:
        if match["variable"]:
            return os.environ.get(match["variable"], "")
        return {"p": str(process), "h": platform.node(), "%": "%"}[match["letter"]]

    return _PLACEHOLDER.sub(value, name)


def _write_log(name: str, lines: list[str]) -> None:
    text = (f"{line}\n" for line in lines)
    if name == _STDOUT:
        sys.stdout.writelines(text)
    elif name == _STDERR:
        sys.stderr.writelines(text)
    else:
        with open(name, "w", encoding="utf-8", errors="replace") as file:
            file.writelines(text)


def _import_profile(source: str, request: _Request | None, output: str | None, log_file: str) -> None:
    """Print the tables of a trace that exists, and save it anew if asked."""
    from gpuwhy.cli.process import reuse_freed_memory
    from gpuwhy.readers.loading import load

    reuse_freed_memory()
    trace = load(source)
    lines = list(request.lines(trace, "========")) if request else []
    warn_of_damage(trace)
    _write_log(_expanded(log_file, os.getpid()), lines)
    if output:
        trace.save(_expanded(output, os.getpid()))


def _profile(
    command: list[str], request: _Request | None, output: str | None, log_file: str, children: bool, from_start: bool
) -> int:
    """Record a program, print and save what was asked for, and return the program's status."""
    from gpuwhy.recording.recorder import PROFILER_API, Options, recorder

    with recorder(Options(capture_range=None if from_start else PROFILER_API)) as session:
        status = session.run(command)
        trace = session.trace_or_reason(command, warn)
    if trace:
        warn_of_damage(trace)
        processes = list(dict.fromkeys(trace.calls.process.tolist()))
        # A program that only starts others, as a script does, has no calls. Then its children are what was meant.
        if session.process in processes and not children:
            processes = [session.process]
        _log_processes(trace, processes, command, request, output, log_file)
    return status


def _log_processes(
    trace: "Trace",
    processes: list[int],
    command: list[str],
    request: _Request | None,
    output: str | None,
    log_file: str,
) -> None:
    """Write each process's tables to its log, and save a trace for each process or one for all."""
    from gpuwhy.answers.records import one_process
    from gpuwhy.output.terminal.screen import printable

    command_line = printable(shlex.join(command))
    logs: dict[str, list[str]] = {}
    for process in processes:
        prefix = f"=={process}=="
        own_trace = one_process(trace, process)
        lines = logs.setdefault(_expanded(log_file, process), [])
        lines.append(f"{prefix} NVPROF is profiling process {process}, command: {command_line}")
        if request:
            lines.append(f"{prefix} Profiling application: {command_line}")
            lines += request.lines(own_trace, prefix)
        if output and (_is_per_process(output) or process == processes[-1]):
            has_own_file = _is_per_process(output) or len(processes) == 1
            saved = save_somewhere(own_trace if has_own_file else trace, _expanded(output, process))
            lines.append(f"{prefix} Generated result file: {os.path.abspath(saved)}")
    for name, log in logs.items():
        _write_log(name, log)
