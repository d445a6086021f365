import os
import platform
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from gpuwhy.cli.run import require_writable, save_somewhere
from gpuwhy.cli.shared import refuse_to_overwrite, warn, warn_of_damage
from gpuwhy.support.errors import GpuwhyError

if TYPE_CHECKING:
    from gpuwhy.trace.model import Trace

_UNITS = ("s", "ms", "us", "ns", "col", "auto")
_COUNTER_FLAG = re.compile(
    r"-[mea].*|--(metrics|events|analysis-metrics|query-\w+|kernels|replay-mode|aggregate-mode|source-level-analysis"
    r"|event-collection-mode|pc-sampling-period)(=.*)?"
)
# These tune nvprof's own machinery, and mean nothing here.
_IGNORED = (
    "--concurrent-kernels --cpu-thread-tracing --device-buffer-size --device-cdp-buffer-size --openacc-profiling "
    "--openmp-profiling --profiling-semaphore-pool-size --system-profiling --unified-memory-profiling"
)


@dataclass(frozen=True)
class _Request:
    is_csv: bool
    unit: str
    demangle: bool
    summaries: tuple[bool, bool]  # of the GPU and of the API
    traces: tuple[bool, bool]
    dependencies: bool

    def lines(self, trace: "Trace", prefix: str) -> Iterator[str]:
        from gpuwhy.analysis import Analysis
        from gpuwhy.answers.nvprof import NvprofTables
        from gpuwhy.answers.summary_log import require_timeline
        from gpuwhy.output.exports import nvprof_text
        from gpuwhy.output.exports.nvprof_cells import NvprofStyle

        if any(self.traces) or self.dependencies:
            require_timeline(trace, "That table")
        tables, style = NvprofTables(Analysis(trace), self.demangle), NvprofStyle(self.is_csv, self.unit)
        yield f"{prefix} Profiling result:"
        if any(self.traces):
            yield from nvprof_text.trace_lines(tables, style, *self.traces)
        else:
            gpu, api = self.summaries if any(self.summaries) else (True, True)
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
    summaries = (summary or gpu_summary, summary or api_summary)
    request = _Request(is_csv, unit, demangling == "on", summaries, (gpu_trace, api_trace), dependencies)
    _validate(command, source, request, {demangling, from_start})
    if output and not force and os.path.isfile(_expanded(output, 0)) and "%p" not in output:
        raise GpuwhyError(f"{output} exists. Add -f to overwrite it.")
    for file in filter(None, (output, log_file)):
        if file not in ("%1", "%2"):
            require_writable(_expanded(file, 0))
            refuse_to_overwrite(source or "", file)
    prints = not quiet and (not output or any((*summaries, gpu_trace, api_trace, dependencies)))
    if command:
        raise typer.Exit(_profile(command, request if prints else None, output, log_file, children, from_start == "on"))

    from gpuwhy.readers.loading import load

    trace = load(str(source))
    lines = list(request.lines(trace, "========")) if prints else []
    warn_of_damage(trace)
    _write({_expanded(log_file or "%2", os.getpid()): lines})
    if output:
        trace.save(_expanded(output, os.getpid()))


def _validate(command: list[str] | None, source: str | None, request: _Request, switches: set[str]) -> None:
    if command and _COUNTER_FLAG.fullmatch(flag := command[0]):
        raise GpuwhyError(
            f"{flag} is about hardware counters, which Nsight Compute reads. Run `ncu --set full PROGRAM`."
        )
    if command and command[0].startswith("-"):
        raise GpuwhyError(f"gpuwhy nvprof does not take {command[0]}. `gpuwhy nvprof --help` lists what it takes.")
    if bool(command) == bool(source):
        raise GpuwhyError("Give either a program to profile or -i and a trace.")
    if request.unit not in _UNITS or switches - {"on", "off"}:
        raise GpuwhyError(f"-u takes {', '.join(_UNITS)}, and --demangling and --profile-from-start on or off.")
    if any(request.summaries) and any(request.traces):
        raise GpuwhyError("Ask for summaries or for traces, not for both.")


def _expanded(name: str, process: int) -> str:
    def value(match: re.Match[str]) -> str:
        return (
            os.environ.get(match[2], "") if match[2] else {"p": str(process), "h": platform.node(), "%": "%"}[match[1]]
        )

    return re.sub(r"%([ph%]|q\{(\w+)\})", value, name)


def _write(logs: dict[str, list[str]]) -> None:
    for name, lines in logs.items():
        text = (f"{line}\n" for line in lines)
        if name in ("%1", "%2"):
            (sys.stdout if name == "%1" else sys.stderr).writelines(text)
        else:
            with open(name, "w", encoding="utf-8", errors="replace") as file:
                file.writelines(text)


def _profile(
    command: list[str],
    request: _Request | None,
    output: str | None,
    log_file: str | None,
    children: bool,
    from_start: bool,
) -> int:
    from gpuwhy.recording.recorder import PROFILER_API, Options, recorder

    with recorder(Options(capture_range=None if from_start else PROFILER_API)) as session:
        status = session.run(command)
        trace = session.trace_or_reason(command, warn)
    if not trace:
        return status
    from gpuwhy.answers.records import one_process
    from gpuwhy.output.terminal.screen import printable

    warn_of_damage(trace)
    processes: Iterable[int] = dict.fromkeys(trace.calls.process.tolist())
    # Where the program only starts others, as a script does, they are what was meant.
    processes = [session.process] if session.process in processes and not children else list(processes)
    logs: dict[str, list[str]] = {}
    for process in processes:
        prefix, shown, part = f"=={process}==", printable(shlex.join(command)), one_process(trace, process)
        lines = logs.setdefault(_expanded(log_file or "%2", process), [])
        lines.append(f"{prefix} NVPROF is profiling process {process}, command: {shown}")
        if request:
            lines += [f"{prefix} Profiling application: {shown}", *request.lines(part, prefix)]
        if output and ("%p" in output or process == processes[-1]):
            saved = save_somewhere(part if "%p" in output or len(processes) == 1 else trace, _expanded(output, process))
            lines.append(f"{prefix} Generated result file: {os.path.abspath(saved)}")
    _write(logs)
    return status
