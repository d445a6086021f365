"""Opens a file with the reader that recognizes it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.io.opening import STDIN, OnChoice, opened
from gpuwhy.readers.named_spans import with_named_spans
from gpuwhy.readers.recognizing import store_of
from gpuwhy.readers.registry import readers
from gpuwhy.readers.windows.fitting import chosen_window, most_records
from gpuwhy.readers.windows.large_file import OpenLargeFile
from gpuwhy.readers.windows.store import Store
from gpuwhy.support.errors import GpuwhyError, NotATraceError, UnknownFormatError, UnreadableError
from gpuwhy.support.progress import stage
from gpuwhy.support.units import listed
from gpuwhy.trace.model import Trace

_LATEST_NS = 2**61  # No sum with a later time would fit in 64 bits.


def load(
    path: str | os.PathLike[str],
    *,
    ncu: str | os.PathLike[str] | None = None,
    window: tuple[int, int] | None = None,
) -> Trace:
    """Open a trace or a log in any format that gpuwhy knows. "-" is standard input.

    `ncu` names a file with the text or CSV that Nsight Compute printed for the same program. `window` is the start and
    the end of the part to read, in nanoseconds from the trace's start. Of a trace that would not fit in memory, gpuwhy
    chooses a window itself, and results say so.
    """
    return load_telling(path, ncu, window, on_choice=None)


def load_telling(
    path: str | os.PathLike[str],
    ncu: str | os.PathLike[str] | None,
    window: tuple[int, int] | None,
    on_choice: OnChoice | None,
) -> Trace:
    """Do as `load` does, and tell which file that reads of an archive that has logs beside its trace."""
    if path == STDIN and ncu == STDIN:
        raise GpuwhyError("The trace and ncu's output cannot both be standard input. Save one of them to a file.")
    edges = None if window is None else _edges(window)
    naming_errors = partial(_naming_errors, path, "a trace file", "record a trace with `gpuwhy run`")
    with stage("Reading the trace"), naming_errors(), ExitStack() as cleanup:
        store = _store_unless_from_ncu(opened(path, cleanup, on_choice))
        if edges:
            return _with_ncu(ncu, chosen_window(store, *edges))
        if store.records <= most_records():
            return _with_ncu(ncu, with_named_spans(store.whole()))
        if ncu == STDIN:
            raise GpuwhyError("With a trace too large for memory, ncu's output is read more than once. Name its file.")
        file = OpenLargeFile(store, cleanup.pop_all(), naming_errors, partial(_with_ncu, ncu))
        return file.read(file.windows[len(file.windows) // 2])


def _edges(window: tuple[int, int]) -> tuple[int, int]:
    try:
        start, end = (round(min(edge, _LATEST_NS)) for edge in window)
    except (TypeError, ValueError, OverflowError) as error:
        raise GpuwhyError("A window is a start and an end in nanoseconds, as in (0, 2_000_000_000).") from error
    if not 0 <= start < end:
        raise GpuwhyError("A window starts at 0 or later, and ends after its start.")
    return start, end


def _with_ncu(ncu: str | os.PathLike[str] | None, trace: Trace) -> Trace:
    if ncu is None:
        return trace
    from gpuwhy.readers.ncu.attach import with_ncu_output

    with _naming_errors(ncu, "a file of ncu's output", "write it with `ncu --log-file`"), ExitStack() as cleanup:
        return with_ncu_output(trace, opened(ncu, cleanup))


@contextmanager
def _naming_errors(path: str | os.PathLike[str], expected: str, how_to_make: str) -> Iterator[None]:
    """Turn whatever goes wrong in reading a file into one line that names it."""
    shown = "The input" if path == STDIN else str(path)
    try:
        yield
    except NotATraceError as error:
        formats = listed([reader.opens for reader in readers() if reader.opens])
        raise UnknownFormatError(f"{shown} is not a trace. gpuwhy opens {formats}.") from error
    except UnreadableError as error:
        raise GpuwhyError(f"{shown} {error}") from error
    except FileNotFoundError as error:
        raise GpuwhyError(f"{shown} does not exist. Check the path, or {how_to_make}.") from error
    except IsADirectoryError as error:
        raise GpuwhyError(f"{shown} is a folder. Name {expected} in it.") from error
    except OSError as error:
        raise GpuwhyError(f"Cannot read {path}: {error.strerror or error}.") from error


def _store_unless_from_ncu(stream: InputStream) -> Store:
    try:
        return store_of(stream)
    except UnreadableError as error:
        from gpuwhy.readers.ncu.pages import is_from_ncu

        if is_from_ncu(stream):
            raise UnreadableError(
                "is from ncu, which records no timeline. Record one with `gpuwhy run`, and pass this file with --ncu."
            ) from error
        raise
