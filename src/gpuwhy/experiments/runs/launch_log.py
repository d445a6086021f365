"""The log that the recorder's launch clock writes, and when the GPU got to each call in it."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuwhy.columns.arrays import group_ids, max_by, run_ends
from gpuwhy.columns.types import Ids, Integers, Rows, Times
from gpuwhy.support.thresholds import Threshold

# native/recorder/launch_clock/log.h has the same layout, and says what the fields mean.
ENTRY = np.dtype([("time", "i8"), ("key", "i8"), ("pause", "i8"), ("thread", "i4"), ("kind", "i4")])
# The GPU had caught up with the host at a mark if it got there within this share of the time since the last mark. The
# share is a judgement: it allows for a launch's latency after a break of a millisecond, and for drift between clocks.
_CAUGHT_UP_SHARE: Threshold[float] = 0.1


class Kind(IntEnum):
    LAUNCH = 0
    SYNC = 1
    TRANSFER = 2
    OTHER_WORK = 3
    MARK = 4
    MEMORY = 5
    WINDOW_OPENED = 6


@dataclass(frozen=True, eq=False)
class LaunchLog:
    """A log has an entry for each call that gave work or waited, and for each mark that the GPU has passed."""

    time: Times
    key: Integers
    pause: Times
    thread: Ids
    kind: Ids

    @classmethod
    def of(cls, entries: NDArray[Any]) -> "LaunchLog":
        return cls(*(np.ascontiguousarray(entries[name]) for name in ENTRY.names or ()))

    @classmethod
    def read(cls, path: Path, most_entries: int) -> "LaunchLog":
        """Read the latest entries of a file that may be growing. Marks then name their calls by rows among these."""
        count = path.stat().st_size // ENTRY.itemsize
        skipped = max(count - most_entries, 0)
        entries = np.fromfile(path, ENTRY, count - skipped, offset=skipped * ENTRY.itemsize)
        entries["key"][entries["kind"] == Kind.MARK] -= skipped
        return cls.of(entries)

    @property
    def calls(self) -> Rows:
        return np.flatnonzero(self.kind < Kind.MARK)

    @property
    def untraced_rows(self) -> int:
        """This counts the entries from before the window first opened."""
        return int(np.flatnonzero(self.kind == Kind.WINDOW_OPENED).min(initial=len(self.kind)))

    @property
    def peak_bytes(self) -> int:
        return int(self.key[self.kind == Kind.MEMORY].max(initial=0))

    def reached(self, calls: Rows) -> Times:
        """Return when the GPU got to each of one thread's calls, or when the host did if that was later.

        The result ends with the last call for which this is known. Between two known calls the GPU is taken to work at
        an even pace, or at its earlier pace if it then ran out of work.
        """
        known, known_time = self._known_times(calls)
        if len(known) < 2:
            return self.time[:0]
        made = self.time[calls[: known[-1] + 1]]
        lengths = np.diff(known_time)
        pace = lengths / np.diff(known)
        has_caught_up = known_time[1:] - made[known[1:]] <= _CAUGHT_UP_SHARE * lengths
        earlier_pace = np.concatenate([[0], np.where(has_caught_up, 0, pace)[:-1]])
        pace = np.concatenate([np.where(has_caught_up, np.minimum(pace, earlier_pace), pace), [0]])
        places = np.arange(known[0], len(made))
        last_known = np.searchsorted(known, places, "right") - 1
        estimate = known_time[last_known] + (pace[last_known] * (places - known[last_known])).astype(np.int64)
        made[places] = np.maximum(made[places], estimate)
        return made

    def _known_times(self, calls: Rows) -> tuple[Rows, Times]:
        """Return the places of the calls that have a mark or follow a sync, and when the GPU got there."""
        marks = np.flatnonzero((self.kind == Kind.MARK) & (self.key >= 0))
        marked = self.key[marks]
        # No mark is passed before it is made, and the one that was passed soonest sets the GPU's clock by the host's.
        timeline = group_ids(self.thread[marks])
        lead = self.time[marked] - self.time[marks]
        passed = self.time[marks] + max_by(timeline, lead, len(marks))[timeline]
        is_own = np.isin(marked, calls)
        after_sync = np.flatnonzero(self.kind[calls[:-1]] == Kind.SYNC) + 1
        places = np.concatenate([np.searchsorted(calls, marked[is_own]), after_sync])
        times = np.concatenate([passed[is_own], self.time[calls[after_sync]]])
        order = np.argsort(places, kind="stable")
        places, times = places[order], np.maximum.accumulate(times[order])  # Streams can overtake each other.
        is_last = run_ends(places)
        return places[is_last], times[is_last]
