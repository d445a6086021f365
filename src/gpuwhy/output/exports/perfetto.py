"""A trace as the JSON that Perfetto and chrome://tracing open, with each wait's cause as arguments and arrows."""

import itertools
import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from gpuwhy.answers.explain.activity import HOLD_CAUSES
from gpuwhy.answers.explain.call import WAIT_REASONS
from gpuwhy.answers.stats.listings import cells
from gpuwhy.answers.timeline.events import EVENT_KINDS, IN_A_STREAM
from gpuwhy.answers.timeline.tracks import lanes
from gpuwhy.answers.timeline.view import LaidOutEvents
from gpuwhy.columns.arrays import group_ids, is_among, take
from gpuwhy.columns.types import NULL, Floats, Ids, Mask, Rows
from gpuwhy.support.progress import stage

_TIME_PARTS = ("waiting", "transfer", "startup", "tracing", "unexplained", "critical")
_NS_PER_MICROSECOND = 1000

_JsonObject = dict[str, Any]


@stage("Writing the trace")
def write_perfetto(laid_out: LaidOutEvents, file: IO[bytes]) -> None:
    """Write the events one at a time, since as dictionaries they take far more memory than as columns."""
    file.write(b'{"otherData":{"writer":"gpuwhy"},"displayTimeUnit":"ns","traceEvents":[')
    encode = json.JSONEncoder(separators=(",", ":")).encode
    separator = ""
    for event in _PerfettoEvents(laid_out):
        file.write(f"{separator}\n{encode(event)}".encode())
        separator = ","
    file.write(b"\n]}\n")


class _PerfettoEvents:
    """Each group of tracks becomes a process in Perfetto, and each lane of a track becomes a thread."""

    def __init__(self, laid_out: LaidOutEvents) -> None:
        self._columns = laid_out.events.columns
        self._tracks = laid_out.tracks.tracks
        self._track = laid_out.tracks.home
        self._strings = laid_out.strings
        self._in_scope = laid_out.in_scope
        self._on_host: Mask = ~is_among(self._columns["kind"], IN_A_STREAM)
        self._lane = self._lanes()
        groups = dict.fromkeys(track.group for track in self._tracks)
        self._pid_of_group = {group: pid for pid, group in enumerate(groups, start=1)}
        self._pid = np.array([self._pid_of_group[track.group] for track in self._tracks], np.int64)[self._track]
        # Thread ids come after the process ids, since a thread with its process's id is taken for the main one.
        self._tid = group_ids(self._track, self._lane) + len(groups) + 1

    def _lanes(self) -> Ids:
        """Return each event's lane. Perfetto drops a slice that overlaps another of its thread without nesting."""
        start = self._columns["start"]
        end = start + self._columns["length"]
        return np.where(self._on_host, lanes(self._track, start, end, may_nest=True), lanes(self._track, start, end))

    def __iter__(self) -> Iterator[_JsonObject]:
        return itertools.chain(
            self._process_names(), self._thread_names(), self._slices(), self._launch_arrows(), self._wait_arrows()
        )

    def _process_names(self) -> Iterator[_JsonObject]:
        for group, pid in self._pid_of_group.items():
            yield {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": group}}

    def _thread_names(self) -> Iterator[_JsonObject]:
        _, examples = np.unique(self._tid, return_index=True)
        for row in examples.tolist():
            name = self._tracks[self._track[row]].name
            if self._lane[row]:
                name += f" ({self._lane[row] + 1})"
            pid, tid = int(self._pid[row]), int(self._tid[row])
            yield {"ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": {"name": name}}

    def _places(self, rows: Rows, microseconds: Floats) -> Iterator[tuple[Any, ...]]:
        """Yield a process id, a thread id and a time for each event."""
        return cells(self._pid[rows], self._tid[rows], microseconds)

    def _starts(self, rows: Rows) -> Floats:
        """Return when the events start, in microseconds."""
        return self._columns["start"][rows] / _NS_PER_MICROSECOND

    def _slices(self) -> Iterator[_JsonObject]:
        rows = np.flatnonzero(self._in_scope)
        places = self._places(rows, self._starts(rows))
        identities = cells(*(self._columns[title][rows] for title in ("name", "kind", "length")))
        for (pid, tid, ts), (name, kind, length), arguments in zip(
            places, identities, self._arguments(rows), strict=True
        ):
            yield {
                "ph": "X",
                "name": self._strings[name],
                "cat": EVENT_KINDS[kind],
                "pid": pid,
                "tid": tid,
                "ts": ts,
                "dur": length / _NS_PER_MICROSECOND,
                "args": arguments,
            }

    def _arguments(self, rows: Rows) -> Iterator[_JsonObject]:
        """Yield for each event what its time went on and what held it up, leaving out whatever is unknown or 0."""
        name_of_cause = take(self._columns["name"], self._columns["cause"][rows])
        titles = ("kind", "why", "inferred", "bytes", "correlation", *_TIME_PARTS)
        values = cells(name_of_cause, *(self._columns[title][rows] for title in titles))
        for behind, kind, why, inferred, size, correlation, *times in values:
            arguments = {f"{part}_ns": time for part, time in zip(_TIME_PARTS, times, strict=True) if time}
            if why is not None:
                if EVENT_KINDS[kind] == "call":
                    arguments["wait_reason"] = WAIT_REASONS[why]
                else:
                    arguments["held_by"] = HOLD_CAUSES[why]
                if behind is not None:
                    arguments["behind"] = self._strings[behind]
                arguments["inferred"] = bool(inferred)
            if size is not None:
                arguments["bytes"] = size
            if correlation is not None:
                arguments["correlation"] = correlation
            yield arguments

    def _launchers(self) -> Rows:
        """Return for each activity the call that launched it, and NULL for the other events."""
        return np.where(self._on_host, NULL, self._columns["partner"])

    def _awaited(self) -> Rows:
        """Return for each event the one that it waited for, unless its launch or its stream's order shows as much."""
        cause = self._columns["cause"]
        is_held_from_elsewhere = ~self._on_host & (take(self._track, cause) != self._track)
        waited = (self._columns["waiting"] > 0) | is_held_from_elsewhere
        return np.where(waited & (cause != self._launchers()), cause, NULL)

    def _launch_arrows(self) -> Iterator[_JsonObject]:
        yield from self._arrows("launch", self._launchers(), first_id=1)

    def _wait_arrows(self) -> Iterator[_JsonObject]:
        yield from self._arrows("waited for", self._awaited(), first_id=2)

    def _arrows(self, label: str, source_of: Rows, first_id: int) -> Iterator[_JsonObject]:
        """Yield both ends of an arrow to each event that has a source. Each kind of arrow takes every second id."""
        targets = np.flatnonzero(self._in_scope & take(self._in_scope, source_of, False))
        sources = source_of[targets]
        ids = cells(first_id + 2 * targets)
        tails = self._places(sources, self._starts(sources))
        heads = self._places(targets, self._arrivals(targets))
        for (flow,), tail, head in zip(ids, tails, heads, strict=True):
            yield _arrow_end("s", flow, label, *tail)
            yield _arrow_end("f", flow, label, *head)

    def _arrivals(self, targets: Rows) -> Floats:
        """Return when each arrow arrives, in microseconds. It has to run forwards, and to end within its slice."""
        start = self._columns["start"][targets]
        last_instant = start + np.maximum(self._columns["length"][targets] - 1, 0)
        return np.where(self._on_host[targets], last_instant, start) / _NS_PER_MICROSECOND


def _arrow_end(phase: str, flow: int, label: str, pid: int, tid: int, ts: float) -> _JsonObject:
    return {"ph": phase, "bp": "e", "id": flow, "name": label, "cat": "flow", "pid": pid, "tid": tid, "ts": ts}
