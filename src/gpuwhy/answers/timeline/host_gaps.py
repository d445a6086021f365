"""What a thread ran between its CUDA calls, as far as the trace tells it for that very gap."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.host.summary import HostFunction, host_function, is_known
from gpuwhy.causes.host.call_tree import is_native_library
from gpuwhy.causes.host.pieces import Pieces
from gpuwhy.columns.arrays import (
    all_rows,
    group_ids,
    is_among,
    null_where,
    order_by,
    run_ends,
    run_starts,
    split_by,
    sum_by,
    take,
)
from gpuwhy.columns.types import NULL, Ids, Mask, Rows, Times
from gpuwhy.findings.context import Context
from gpuwhy.findings.host.hotspots import Places, place_ids, places_in
from gpuwhy.findings.host.profile import host_time
from gpuwhy.platforms.host_work import PAUSES
from gpuwhy.platforms.source_files import function_name, is_telling, library_function_name
from gpuwhy.trace.call_stacks import Frame
from gpuwhy.trace.tables.frames import Language
from gpuwhy.trace.tables.host_spans import HostSpans
from gpuwhy.trace.tables.samples import Samples

# Only the longest are kept, since each place takes a search of the call tree and each gap takes room in the page.
_MOST_PLACES = 100
_MOST_GAPS = 30_000


@dataclass(frozen=True)
class GapPlace:
    """`function` is a place as `explain host` lists it, and so says only what it usually calls. `called` is exact.

    It is known for the lines of a script or of a loop, each of which can stand for a whole library.
    """

    function: HostFunction
    called: str | None


@dataclass(frozen=True, eq=False)
class HostGaps:
    """Each gap is an unbroken stretch of one of `places`, on the thread that made `call`. Gaps do not overlap."""

    call: Rows
    start: Times
    end: Times
    place: Ids
    places: tuple[GapPlace, ...]


_NONE = np.zeros(0, np.int64)
NO_GAPS = HostGaps(_NONE, _NONE, _NONE, _NONE, ())


def host_gaps(context: Context) -> HostGaps:
    """Name a scope's host code by the places that `gpuwhy explain TRACE host` lists."""
    pieces = host_time(context).pieces
    has_a_time = (pieces.thread != NULL) & (pieces.ns > 0)
    pieces = pieces.rows(is_known(pieces) & has_a_time & ~_has_borrowed_sample(context, pieces))
    if not len(pieces):
        return NO_GAPS
    pieces = pieces.rows(order_by(pieces.thread, pieces.start))
    function = _by_falling_time(place_ids(context, pieces), pieces.ns)
    pieces, function = pieces.rows(function < _MOST_PLACES), function[function < _MOST_PLACES]
    functions = [host_function(context, pieces.rows(rows)) for rows in split_by(function, all_rows(len(pieces)))]
    called, names = _called(context, pieces)
    place = group_ids(function, called)
    examples = np.unique(place, return_index=True)[1]
    places = tuple(GapPlace(functions[function[row]], names[called[row]]) for row in examples.tolist())

    # This is the same all through a run of pieces that has no break.
    shift = pieces.start + pieces.ns - np.cumsum(pieces.ns)
    first, last = (np.flatnonzero(ends(pieces.thread, shift, place)) for ends in (run_starts, run_ends))
    start, end = pieces.start[first], (pieces.start + pieces.ns)[last]
    thread = pieces.thread[first]
    # Two threads that wait for a third can both have its work among their pieces.
    follows = np.flatnonzero(~run_starts(thread))
    end[follows - 1] = np.minimum(end[follows - 1], start[follows])
    kept = np.sort(np.argsort(start - end, kind="stable")[:_MOST_GAPS])
    first_call = np.unique(context.program.thread, return_index=True)[1]
    return HostGaps(first_call[thread[kept]], start[kept], end[kept], place[first][kept], places)


def _has_borrowed_sample(context: Context, pieces: Pieces) -> Mask:
    """Select the pieces that a sample from another gap stands for. That is right in sum, but not for any one gap."""
    samples = context.program.trace[Samples]
    closes = take(context.program.calls.start, pieces.call, 0)
    opens = closes - take(context.graph.host_gap, pieces.call, 0)
    is_elsewhere = (take(samples.end, pieces.sample) < opens) | (take(samples.start, pieces.sample) > closes)
    is_borrowed: Mask = is_elsewhere & (pieces.sample != NULL) & (pieces.call != NULL)
    return is_borrowed


def _called(context: Context, pieces: Pieces) -> tuple[Ids, list[str | None]]:
    """Return what each piece's line called, as an index into a list of names: its span, or a library's function."""
    places = places_in(context)
    of_span = take(context.program.trace[HostSpans].name, pieces.span)
    frame = np.where(of_span == NULL, take(places.tree.frame, take(_library_nodes(places), pieces.node)), NULL)
    is_named_by_function = (places.line(pieces.node) == NULL) & (take(places.anchor, pieces.node) != NULL)
    is_silent = is_named_by_function | is_among(pieces.work, PAUSES)
    of_span, frame = null_where(is_silent, of_span), null_where(is_silent, frame)
    pair = group_ids(of_span, frame)
    examples = np.unique(pair, return_index=True)[1]
    of_pair = [
        context.program.strings[span] if span != NULL else _library_name(places, one)
        for span, one in zip(of_span[examples].tolist(), frame[examples].tolist(), strict=True)
    ]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(of_pair))}
    return np.array([numbers[name] for name in of_pair])[pair], list(numbers)


def _library_name(places: Places, frame: int) -> str | None:
    return None if frame == NULL else library_function_name(places.tree.frames[frame])


def _library_nodes(places: Places) -> Rows:
    """Return for each node the innermost telling Python frame below its anchor, or else the first native one."""
    tree, anchor = places.tree, places.anchor
    python = tree.innermost(tree.select(_is_telling_python))
    is_native = tree.select(lambda frame: is_native_library(frame) and bool(frame.function))
    # A node comes after all those above it.
    is_entry = is_native[tree.frame] & (take(tree.innermost(is_native), tree.parent) <= anchor) & (anchor != NULL)
    entry = tree.nearest(is_entry)
    return np.select([python > anchor, entry > anchor], [python, entry], NULL)


def _is_telling_python(frame: Frame) -> bool:
    return frame.language == Language.PYTHON and is_telling(function_name(frame) or "")


def _by_falling_time(group: Ids, ns: Times) -> Ids:
    """Number the groups again, from the longest."""
    totals = sum_by(group, ns, int(group.max()) + 1)
    return np.argsort(np.argsort(-totals, kind="stable"))[group]
