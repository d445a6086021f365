"""Calls chosen by their function's name, for differences that are too fine for a role."""

from collections.abc import Callable

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import is_among, mask_of, take
from gpuwhy.columns.types import NULL, ROW, Mask, Rows
from gpuwhy.platforms.roles import uses_per_thread_stream


def calls_to(program: Program, is_wanted: Callable[[str], bool]) -> Rows:
    """Return the outermost calls of the wanted functions. Where the trace has none of those, that costs nothing."""
    names = [name for name in program.functions if is_wanted(program.strings[name])]
    if not names:
        return np.zeros(0, ROW)
    return np.flatnonzero(is_among(program.calls.name, names) & program.is_outermost)


def per_thread_streams(program: Program) -> Mask:
    """Select the streams that got all their work from code with per-thread default streams, as in hipMemcpy_spt.

    Stream 0 is not the legacy stream there, so none of these is taken for that where a file gives no flags.
    """
    streams = len(program.stream_kind)
    calls = calls_to(program, uses_per_thread_stream)
    if not len(calls):
        return np.zeros(streams, bool)
    is_per_thread = take(mask_of(calls, len(program.calls)), program.launcher, False)
    in_stream = program.stream != NULL
    has_per_thread_work = mask_of(program.stream[in_stream & is_per_thread], streams)
    return has_per_thread_work & ~mask_of(program.stream[in_stream & ~is_per_thread], streams)
