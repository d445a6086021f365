"""The events that the page draws, with detail for a window and busy fractions for the rest."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gpuwhy.answers.timeline.after import After
from gpuwhy.answers.timeline.events import ON_THE_GPU, Events
from gpuwhy.answers.timeline.tracks import Tracks, lanes
from gpuwhy.columns.arrays import Array, group_ids, is_among, max_by, order_by, run_starts, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.output.html.packing import pack

MOST_EVENTS = 1_200_000
_BINS = 1500
_STEPPED = ("start", "correlation")
_LINKS = ("cause", "partner")


def window_around(start: Array, first: int) -> tuple[int, int] | None:
    """As many events as fit from `first` on, or the last that many. None where all fit."""
    if len(start) <= MOST_EVENTS:
        return None
    times = np.sort(start)
    begin = min(max(int(np.searchsorted(times, first)) - MOST_EVENTS // 10, 0), len(times) - MOST_EVENTS)
    return int(times[begin]), int(times[begin + MOST_EVENTS - 1])


class TimelineData:
    def __init__(self, events: Events, tracks: Tracks, window: tuple[int, int] | None) -> None:
        self._events, self._tracks, self.window = events, tracks, window
        self._start = events.columns["start"]
        self._end = self._start + events.columns["length"]
        self._kept = np.arange(len(self._start))
        if window:
            self._kept = np.flatnonzero((self._end >= window[0]) & (self._start <= window[1]))
        self.number = np.full(len(self._start), NULL)  # on the page
        self.number[self._kept] = np.arange(len(self._kept))
        self.span = (int(self._start.min()), int(self._end.max())) if len(self._start) else (0, 1)

    def __len__(self) -> int:
        return len(self._kept)

    def packed(self) -> dict[str, Any]:
        kept, tracks, own = self._kept, self._tracks, np.arange(len(self._kept))
        columns = {name: values[kept] for name, values in self._events.columns.items()}
        for name in _LINKS:  # as distances, which repeat; 0 is none
            linked = take(self.number, columns[name])
            columns[name] = np.where(linked == NULL, 0, linked - own)
        start, end, engine = self._start[kept], self._end[kept], tracks.engine[kept]
        columns |= {"track": tracks.home[kept], "lane": lanes(tracks.home[kept], start, end), "engine": engine}
        columns["engineLane"] = np.zeros(len(kept), np.int64)
        columns["engineLane"][engine != NULL] = lanes(*(column[engine != NULL] for column in (engine, start, end)))
        call, name, time = (
            column[self.number[self._events.waited_for[0]] != NULL] for column in self._events.waited_for
        )
        on_gpu = is_among(self._events.columns["kind"], ON_THE_GPU)
        return {
            "span": self.span,
            "window": self.window,
            "tracks": [asdict(track) for track in tracks.tracks],
            "events": {name: pack(values, name in _STEPPED) for name, values in columns.items()},
            "waitedFor": {"call": pack(self.number[call], steps=True), "name": pack(name), "time": pack(time)},
            "overview": {"gpu": pack(self._busy(np.flatnonzero(on_gpu))), "tracks": pack(self._summaries())},
        }

    def _busy(self, events: Array) -> Array:
        """From 0 to 255, for equal parts of the trace."""
        edges = np.linspace(*self.span, _BINS + 1).astype(np.int64)
        covered = Intervals(self._start[events], self._end[events]).overlap(edges[:-1], edges[1:])
        busy: Array = np.ceil(255 * covered / np.maximum(np.diff(edges), 1))
        return busy

    def _summaries(self) -> Array:
        summaries = np.zeros((len(self._tracks.tracks) if self.window else 0, _BINS))
        for track in (self._tracks.home, self._tracks.engine) if self.window else ():
            order = order_by(track)
            for events in np.split(order, np.flatnonzero(run_starts(track[order]))[1:]):
                if track[events[0]] != NULL:
                    summaries[track[events[0]]] = self._busy(events)
        return summaries.ravel()

    def _predicted_lanes(self, events: Array, start: Array, end: Array) -> Array:
        """Where a fix makes a stream's work overlap, uploads, kernels and downloads get lanes apart."""
        track = self._tracks.home[events]
        overlaps = np.isin(track, track[lanes(track, start, end) > 0])
        engine = np.where(overlaps, self._tracks.engine[events], NULL)
        row = group_ids(track, engine, lanes(group_ids(track, engine), start, end))
        lane: Array = row + max_by(track, -row, len(self._tracks.tracks), -len(row))[track]
        return lane

    def packed_after(self, after: After) -> dict[str, Any]:
        order = np.argsort(after.start, kind="stable")
        order = order[self.number[after.events[order]] != NULL]
        events, start, end = after.events[order], after.start[order], after.end[order]
        columns = {"event": self.number[events], "start": start, "length": end - start, "waiting": after.waiting[order]}
        columns["lane"] = self._predicted_lanes(events, start, end)
        passes = {}
        for name, (opens, closes) in (("passes", after.passes), ("predictedPasses", after.predicted_passes)):
            order = np.argsort(opens, kind="stable")
            # Where the host runs ahead, passes overlap; each is shown from the end of the one before.
            closes = np.maximum.accumulate(closes[order])
            opens = np.maximum(opens[order], np.concatenate([opens[order][:1], closes[:-1]]))
            passes[name] = {"start": pack(opens, steps=True), "length": pack(closes - opens)}
        return {
            "focus": after.focus,
            "events": {n: pack(v, n in ("start", "event")) for n, v in columns.items()},
            **passes,
        }
