"""Finds the calls and activities that a user names."""

import difflib
import re
from collections.abc import Callable, Iterable

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, distinct
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import bare_kernel, plain_function, without_signature
from gpuwhy.support.errors import GpuwhyError


def _rows_named(program: Program, column: Array, accepts: Callable[[str], bool]) -> Array:
    return np.isin(column, [name for name in distinct(column) if name != NULL and accepts(program.strings[name])])


def calls_named(program: Program, wanted: str) -> Array:
    plain = plain_function(wanted).lower()
    return _rows_named(program, program.calls.name, lambda name: plain_function(name).lower() == plain)


def activities_named(program: Program, wanted: str, exactly: bool = False) -> Array:
    """By whole name, with or without its signature, and failing that by any part of it."""
    activities = program.activities
    rows = _rows_named(
        program, activities.name, lambda name: wanted in (name, without_signature(name), bare_kernel(name))
    )
    rows |= _rows_named(program, activities.mangled, lambda name: name == wanted)
    part = wanted.lower().rstrip("…")
    if rows.any() or exactly or not part:
        return rows
    # A parameter's type is no part of a kernel's name, unless the user has written one.
    spelled = str if "(" in part or "::" in part else without_signature
    return _rows_named(program, activities.name, lambda name: part in spelled(name).lower())


def activity_names(program: Program) -> list[str]:
    return [bare_kernel(program.strings[name]) for name in distinct(program.activities.name)]


def suggestion(wanted: str, names: Iterable[str]) -> str:
    known = list(dict.fromkeys(names))
    nearest = difflib.get_close_matches(wanted, known, 3) or difflib.get_close_matches(wanted, known, 3, cutoff=0)
    return f"Nearest: {', '.join(nearest)}." if nearest else "The trace is empty."


def event_id(program: Program, call: int) -> str:
    """@CORRELATION, which is what other tools show too, or @PROCESS:CORRELATION where that is not enough."""
    calls = program.calls
    several = calls.process.min() != calls.process.max()
    return f"@{calls.process[call]}:{calls.correlation[call]}" if several else f"@{calls.correlation[call]}"


def call_with_id(program: Program, text: str) -> Array:
    calls = program.calls
    if not (match := re.fullmatch(r"@(?:(\d{1,9}):)?(\d{1,18})", text)):
        raise GpuwhyError(f"'{text}' is no event id. Write @ and a correlation id, as in @1234.")
    rows: Array = program.is_outermost & (calls.correlation == int(match[2]))
    if match[1]:
        rows &= calls.process == int(match[1])
    if not rows.any():
        raise GpuwhyError(f"No call has the id {text}. Explaining a function or a kernel by name shows ids.")
    if len(distinct(calls.process[rows])) > 1:
        raise GpuwhyError(
            f"Several processes have a call {text}. Name one, as in {event_id(program, int(rows.argmax()))}."
        )
    return rows
