"""Chooses a reader by a file's content, never by its name."""

import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path

from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.support.errors import GpuwhyError, UnreadableError
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace

STDIN = "-"
_STRAY_NULS = 4  # a text can have a few; binary files begin with many
# A log can start with a bracket too, as in "[1/8] Executing".
_JSON = re.compile(r'\s*(\{\s*("|\}|$)|\[\s*([{\[\]]|$))')
NOT_A_TRACE = (
    "is not a trace. gpuwhy opens its own files and those of Nsight Systems, nvprof and PyTorch's profiler, "
    "and the tables that nvprof and `nsys stats` print."
)


def load(path: str | os.PathLike[str]) -> Trace:
    """Open a trace or a log in any format that gpuwhy knows. "-" is standard input."""
    shown = "The input" if path == STDIN else str(path)
    try:
        with ExitStack() as cleanup, stage("Reading the trace"):
            if path == STDIN:
                source = InputStream(sys.stdin.buffer.read, cleanup)
            else:
                file = Path(path)
                source = InputStream(
                    cleanup.enter_context(file.open("rb")).read, cleanup, file if file.is_file() else None
                )
            return _read(source.unpacked(), str(path))
    except UnreadableError as error:
        raise GpuwhyError(f"{shown} {error}") from error
    except FileNotFoundError as error:
        raise GpuwhyError(f"{shown} does not exist. Check the path, or record a trace with `gpuwhy run`.") from error
    except IsADirectoryError as error:
        raise GpuwhyError(f"{shown} is a folder. Name a trace file in it.") from error
    except OSError as error:
        raise GpuwhyError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read(source: InputStream, path: str) -> Trace:
    # Each reader is imported when needed, so that none waits for another's libraries.
    if not source.head:
        raise UnreadableError("is cut off before its content. Copy it again." if source.is_cut_off else "is empty.")
    if source.is_saved_trace:
        from gpuwhy.trace import saved

        return saved.read(source.as_file())
    if source.head.startswith(b"SQLite format 3\0"):
        return _read_database(source.as_file())
    if source.head.startswith(b"NVIDIA Tegra Profiler Report"):
        from gpuwhy.readers.nsys_report import exported

        with exported(source.as_file(), path) as export:
            return _read_database(export)
    text = source.head.decode(source.encoding, errors="replace")
    if _JSON.match(text) or '"traceEvents"' in text:
        from gpuwhy.readers.chrome import kineto

        return kineto.read(source)
    if text.lstrip().startswith("<?xml"):
        raise UnreadableError(
            "is XML, such as a Visual Profiler session, and holds no trace. Open the file that it names."
        )
    from gpuwhy.readers.logs import reader as logs

    if text.count("\0") > _STRAY_NULS or (trace := logs.read(source)) is None:
        raise UnreadableError(NOT_A_TRACE)
    return trace


def _read_database(file: Path) -> Trace:
    from gpuwhy.readers import nsys, nvprof
    from gpuwhy.readers.io.database import ERRORS, Database

    try:
        database = Database(file)
        if "StringIds" in database:
            return nsys.read(database)
        if "StringTable" in database:
            return nvprof.read(database)
    except (*ERRORS, OSError) as error:
        raise UnreadableError("is a damaged or cut-off SQLite file. Copy or export it again.") from error
    raise UnreadableError("is a SQLite file, but not from Nsight Systems or nvprof. Record with `gpuwhy run`.")
