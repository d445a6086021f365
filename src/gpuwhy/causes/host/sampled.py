"""Spreads the samples of a thread over its host code, such that a sample counts only for the code that it fell in."""

import numpy as np

from gpuwhy.causes.host.call_tree import CallTree
from gpuwhy.causes.host.tracks import Cut, Line, Track, disjoint_track
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
    all_rows,
    first_at_or_after,
    group_ids,
    last_at_or_before,
    median_by,
    order_by,
    run_ends,
    run_starts,
    take,
)
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL, Ids, Rows, Times
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.frames import Language
from gpuwhy.trace.tables.samples import NativeFrames, Samples

# A stretch of at least this many sampling periods is split among its own samples. It is a judgement: so long a stretch
# always has one. Shorter ones are mostly missed, so they share the samples of others like them.
_OWN_SAMPLES_PERIODS: Threshold[int] = 2
# A sample stands for no time that is further from it than this many periods. It is a judgement: a thread that went
# unsampled for longer was blocked or unwatched, since samples that fall at random lie twice as far apart once in 3,000.
_REACH_PERIODS: Threshold[int] = 4
_FAR = 2**61
_LENGTH_CLASS_BITS = 2  # Stretches are alike if their lengths are within a factor of four.


class ThreadSamples:
    """These are the samples of the threads that call CUDA. `lasting` has the rows that have a length."""

    def __init__(self, program: Program, line: Line) -> None:
        samples = program.trace[Samples]
        thread = program.thread_of(samples)
        rows = np.flatnonzero(thread != NULL)
        rows = rows[order_by(thread[rows])]
        thread = thread[rows]
        start, end = line.at(thread, samples.start[rows]), line.at(thread, samples.end[rows])
        lasts = end > start
        self._line = line
        self.lasting = _without_overlaps(start[lasts], end[lasts], rows[lasts])
        threads = int(program.thread.max(initial=NULL)) + 1
        self.is_sampled = np.bincount(thread, minlength=threads) > 0
        seen_period = _usual_spacing(thread[~lasts], start[~lasts], threads)[thread]
        period = np.where(samples.period[rows] == NULL, seen_period, samples.period[rows])
        self._period = median_by(thread, period, threads, 0)
        # A row that several samples were merged into stands for the time around its ends, as those samples would.
        # One without a period was timed exactly.
        is_merged = lasts & (samples.period[rows] != NULL)
        moments = np.concatenate([np.flatnonzero(~lasts), *[np.flatnonzero(is_merged)] * 2])
        position = np.concatenate([start[~lasts], start[is_merged] - 1, end[is_merged]])
        order = np.argsort(position, kind="stable")
        self._position = position[order]
        self._row = rows[moments[order]]
        self._reach = _REACH_PERIODS * period[moments[order]].astype(np.int64)

    def spread(self, start: Times, end: Times, stratum: Ids) -> Cut:
        """Cut stretches of host code, which are in order, by the sample that stands for each part.

        A sample stands for the time that is nearest to it, but only within stretches of its own stratum.
        """
        if not self.is_sampled.any():
            return Cut(all_rows(len(start)), start, end, constant(NULL, len(start)))
        exact = self.lasting.cut(start, end)
        rest = np.flatnonzero(exact.label == NULL)
        whole = exact.whole[rest]
        estimated = self._nearest(exact.start[rest], exact.end[rest], self._groups(start, end, stratum)[whole])
        known = np.flatnonzero(exact.label != NULL)
        parts = zip(exact, estimated._replace(whole=whole[estimated.whole]), strict=True)
        joined = Cut(*(np.concatenate([first[known], second]) for first, second in parts))
        order = np.argsort(joined.start, kind="stable")
        return Cut(*(column[order] for column in joined))

    def _groups(self, start: Times, end: Times, stratum: Ids) -> Ids:
        """Number the sets of stretches that share their samples."""
        thread = self._line.thread(start)
        is_long = end - start >= _OWN_SAMPLES_PERIODS * take(self._period, thread, 0)
        length_class = np.frexp(end - start)[1] // _LENGTH_CLASS_BITS
        return group_ids(thread, stratum, np.where(is_long, np.arange(len(start)), NULL - length_class))

    def _nearest(self, start: Times, end: Times, group: Ids) -> Cut:
        """Lay each group's intervals end to end, and give every moment to the nearest sample within them."""
        order = np.array(order_by(group))
        length = end - start
        offset = np.empty(len(start), np.int64)
        offset[order] = np.cumsum(length[order]) - length[order]
        opens, closes = offset[order][run_starts(group[order])], (offset + length)[order][run_ends(group[order])]
        group = np.searchsorted(opens, offset, "right") - 1

        holder = disjoint_track(start, end, np.arange(len(start))).at(self._position)
        hits = np.flatnonzero(holder != NULL)
        place = self._position[hits] + (offset - start)[holder[hits]]
        hits, place = hits[np.argsort(place)], np.sort(place)
        own_group = group[holder[hits]]
        reach = self._reach[hits]
        halfway = (place[:-1] + place[1:] + 1) // 2
        low = np.where(run_starts(own_group), opens[own_group], np.concatenate([[0], halfway])[: len(place)])
        high = np.where(run_ends(own_group), closes[own_group], np.concatenate([halfway, [0]])[: len(place)])
        cells = disjoint_track(np.maximum(low, place - reach), np.minimum(high, place + reach), self._row[hits])
        cut = cells.cut(offset, offset + length)
        back = (start - offset)[cut.whole]
        return cut._replace(start=cut.start + back, end=cut.end + back)


def stacks_with_native_frames(samples: Samples, tree: CallTree, sample: Rows, time: Times, stratum: Ids) -> Rows:
    """Return the stack of each of these samples. One whose native frames were not read takes those of a peer.

    That is the nearest in time that has the same thread, state, Python frames and stratum.
    """
    stack = take(samples.stack, sample)
    is_unread = take(samples.native_frames, sample) == NativeFrames.NOT_READ
    if not is_unread.any():
        return stack
    in_python = take(tree.innermost(tree.select(lambda frame: frame.language == Language.PYTHON)), stack)
    traits = (take(column, sample) for column in (samples.process, samples.thread, samples.state))
    peers = group_ids(*traits, in_python, stratum)
    read = np.flatnonzero(~is_unread & (stack != NULL))
    read = read[order_by(peers[read], time[read])]
    before = take(read, last_at_or_before(peers[read], time[read], peers, time))
    after = take(read, first_at_or_after(peers[read], time[read], peers, time))
    nearest = np.where(time - take(time, before, -_FAR) <= take(time, after, _FAR) - time, before, after)
    return np.where(is_unread & (nearest != NULL), take(stack, nearest), stack)


def _usual_spacing(thread: Ids, time: Times, threads: int) -> Times:
    """Return each thread's usual time between two samples, or 0 for a thread that has no two."""
    follows = np.flatnonzero(~run_starts(thread))
    return median_by(thread[follows], time[follows] - time[follows - 1], threads, 0)


def _without_overlaps(start: Times, end: Times, rows: Rows) -> Track:
    """Make a track of intervals that are in order. Only in a damaged file does one reach into the next."""
    return disjoint_track(start, np.minimum(end, np.concatenate([start[1:], end[-1:]])), rows)
