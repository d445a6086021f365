"""The arguments that several verbs take, and how they are read and checked."""

import os
import re
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from gpuwhy.cli.printing import warn_of_choice
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.files import STDOUT

if TYPE_CHECKING:
    from gpuwhy.answers.result_table import ResultTable
    from gpuwhy.trace.model import Trace

TraceFile = Annotated[str, typer.Argument(metavar="TRACE", help="A profiler's trace or log; - is stdin.")]
RangeName = Annotated[
    str | None, typer.Option("--range", metavar="NAME", help="Only the instances of this NVTX range or annotation.")
]
NcuFile = Annotated[
    str | None, typer.Option("--ncu", metavar="FILE", help="The text or CSV that ncu printed for the same program.")
]
Window = Annotated[
    str | None, typer.Option("--window", metavar="START:END", help="Read only this part of the trace, as in 20s:25s.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]
TableFormat = Annotated[str, typer.Option("-f", "--format", metavar="table|csv|json")]
_NS_PER_UNIT = {"ns": 1, "us": 1e3, "µs": 1e3, "μs": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(text: str) -> float:
    """Read a time with its unit, such as 0.6ms."""
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([^\W\d]+)\s*", text)
    if not match or match[2] not in _NS_PER_UNIT:
        raise GpuwhyError(f"Cannot read the time '{text}'. Write a number and ns, us, ms or s, as in 0.6ms.")
    return float(match[1]) * _NS_PER_UNIT[match[2]]


def window_ns(text: str | None) -> tuple[int, int] | None:
    """Read START:END, and return both in nanoseconds."""
    if text is None:
        return None
    with suppress(GpuwhyError, ValueError, OverflowError):
        start, end = (0 if part == "0" else round(nanoseconds(part)) for part in text.split(":"))
        if start < end:
            return start, end
    raise GpuwhyError(f"Cannot read --window {text}. Write a start and a later end in ns, us, ms or s, as in 2s:2.5s.")


def load(file: str, window: str | None, ncu: str | None = None) -> "Trace":
    """Open the trace that a verb's arguments name."""
    from gpuwhy.readers import loading

    return loading.load_telling(file, ncu, window_ns(window), warn_of_choice)


def table_writer(format_name: str) -> Callable[["ResultTable", TextIO], None]:
    from gpuwhy.output.exports.table_text import WRITERS

    if format_name not in WRITERS:
        raise GpuwhyError(f"There is no format '{format_name}'. Choose from table, csv, json.")
    return WRITERS[format_name]


def require_one_format(markdown: bool, as_json: bool) -> None:
    if markdown and as_json:
        raise GpuwhyError("Choose --markdown or --json, not both.")


def refuse_to_overwrite(source: str, output: str) -> None:
    """Refuse an output that is the input under any name, or the archive that holds the input."""
    from gpuwhy.readers.io.opening import STDIN, holding_file

    with suppress(OSError):  # One of them is no file.
        read = os.fstat(sys.stdin.fileno()) if source == STDIN else os.stat(holding_file(source) or source)
        written = os.fstat(sys.stdout.fileno()) if output == STDOUT else os.stat(output)
        if stat.S_ISREG(read.st_mode) and os.path.samestat(read, written):
            shown = "Standard output" if output == STDOUT else output
            raise GpuwhyError(f"{shown} is the input. Give the output another name.")


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gpuwhy {version('gpuwhy')}")
        raise typer.Exit
