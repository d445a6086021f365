"""Which thread or stream each event belongs to, and a lane in it where nothing else hides it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, find, group_ids, order_by, take, translated
from gpuwhy.columns.types import NULL
from gpuwhy.trace.tables.activities import Direction
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.ranges import RangeKind
from gpuwhy.trace.tables.streams import StreamKind
from gpuwhy.trace.tables.threads import Threads

_ENGINES = {Direction.UPLOAD: "uploads", Direction.DOWNLOAD: "downloads", Direction.PEER: "peer copies"}
_OF_A_THREAD = {RangeKind.ANNOTATION: "ranges", RangeKind.PYTHON_FRAME: "Python", RangeKind.OPERATOR: "operators"}


@dataclass(frozen=True)
class Track:
    group: str
    name: str
    kind: Literal["ranges", "calls", "stream", "engine"]


@dataclass(frozen=True)
class Tracks:
    """In the order in which they are shown. `home` and `engine` are per event; a copy is on its engine's track too."""

    tracks: list[Track]
    home: Array
    engine: Array


def lanes(track: Array, start: Array, end: Array, may_nest: bool = False) -> Array:
    """Per event, the first lane of its track that is free, or with `may_nest` that encloses it."""
    order, lane = order_by(track, start, -end), np.zeros(len(track), np.int64)
    lane[order] = _core.assign_lanes(track[order].astype(np.int32), start[order], end[order], may_nest)
    return lane


def tracks_of(program: Program) -> Tracks:
    host_tracks, on_host = _host_tracks(program)
    gpu_tracks, stream, engine = _gpu_tracks(program)
    calls, first, none = len(program.calls), len(host_tracks), np.full(len(on_host), NULL)
    return Tracks(
        host_tracks + gpu_tracks,
        np.concatenate([on_host[:calls], first + stream, on_host[calls:]]),
        np.concatenate([none[:calls], np.where(engine == NULL, NULL, first + engine), none[calls:]]),
    )


def _host_tracks(program: Program) -> tuple[list[Track], Array]:
    """For the calls and then the ranges."""
    trace, calls, ranges = program.trace, program.calls, program.trace.ranges
    process, thread = (np.concatenate([getattr(calls, c), getattr(ranges, c)]) for c in ("process", "thread"))
    place = {kind: index for index, kind in enumerate(_OF_A_THREAD)}
    part = np.concatenate(
        [np.full(len(calls), len(place)), translated(ranges.kind, place, place[RangeKind.ANNOTATION])]
    )
    owner = group_ids(process, thread)
    # Threads that launch come first, in the order in which they begin.
    first_event = np.unique(owner, return_index=True)[1]
    is_idle = np.bincount(owner[: len(calls)], program.gives_work, len(first_event)) == 0
    track = group_ids(is_idle[owner], process, first_event[owner], part)

    several, found = len(np.unique(process)) > 1, []
    examples = np.unique(track, return_index=True)[1]
    names = take(
        trace[Threads].name,
        find((trace[Threads].process, trace[Threads].thread), (process[examples], thread[examples])),
    )
    for row, name in zip(examples.tolist(), names.tolist(), strict=True):
        title = f"{'Thread' if name == NULL else trace.strings[name]} {thread[row]}" + f" of {process[row]}" * several
        label = [*_OF_A_THREAD.values(), "CUDA calls"][part[row]]
        found.append(Track(title, label, "calls" if row < len(calls) else "ranges"))
    return found, track


def _gpu_tracks(program: Program) -> tuple[list[Track], Array, Array]:
    work, devices = program.activities, program.trace[Devices]
    copies = np.flatnonzero(np.isin(work.direction, list(_ENGINES)))
    rows = np.concatenate([np.arange(len(work)), copies])
    is_engine = np.arange(len(rows)) >= len(work)
    track = group_ids(work.device[rows], is_engine, np.concatenate([program.stream, work.direction[copies]]))

    several, found = len(np.unique(work.process)) > 1, []
    for index in np.unique(track, return_index=True)[1].tolist():
        row, stream = rows[index], program.stream[rows[index]]
        model = take(devices.name, find((devices.device,), (work.device[[row]],)))[0]
        title = f"GPU {work.device[row]}" + (
            "" if model == NULL else f"  {program.strings[model].removeprefix('NVIDIA ')}"
        )
        if is_engine[index]:
            found.append(Track(title, f"engine: {_ENGINES[work.direction[row]]}", "engine"))
        elif stream == NULL:
            found.append(Track(title, "managed memory", "stream"))
        else:
            label = f"stream {work.stream[row]}" + " (default)" * bool(program.stream_kind[stream] == StreamKind.LEGACY)
            found.append(Track(title, label + f" of {work.process[row]}" * several, "stream"))
    engine = np.full(len(work), NULL)
    engine[copies] = track[len(work) :]
    return found, track[: len(work)], engine
