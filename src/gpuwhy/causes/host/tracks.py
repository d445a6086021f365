"""Labelled time on the host's threads, which are laid end to end on one line so that one search serves them all."""

from typing import NamedTuple

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import all_rows, null_where, order_by, scattered, split_by, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.intervals import nesting
from gpuwhy.columns.ragged import numbers_between
from gpuwhy.columns.types import NEVER, NULL, ROW, Ids, Rows, Times

_BLOCK = 1 << 16  # Work on so many rows at a time needs little memory.


class Line:
    """A line gives each thread of a program a stretch of its own. The first stretch is for unknown threads."""

    def __init__(self, program: Program) -> None:
        timed = program.trace.timed_tables
        self._earliest = min(int(table.start[:1].min(initial=0)) for table in timed)
        self.stride = max(int(table.end.max(initial=0)) for table in timed) - self._earliest + 1

    def at(self, thread: Ids, time: Times) -> Times:
        position: Times = (thread.astype(np.int64) + 1) * self.stride + (time - self._earliest)
        return position

    def thread(self, position: Times) -> Ids:
        thread: Ids = position // self.stride - 1
        return thread

    def time(self, position: Times) -> Times:
        time: Times = position % self.stride + self._earliest
        return time


class Cut(NamedTuple):
    """Each row is a part of one of the intervals that were cut, with the label that the track has there."""

    whole: Rows
    start: Times
    end: Times
    label: Rows


class Track(NamedTuple):
    """A track has the label `labels[i]` from `edges[i - 1]` to `edges[i]`, and so has one label more than edges."""

    edges: Times
    labels: Rows

    def at(self, position: Times) -> Rows:
        return self.labels[np.searchsorted(self.edges, position, "right")]

    def next_labelled(self, position: Times) -> Times:
        """Return the first position from each of these on that has a label, or else NEVER."""
        openings = self.edges[self.labels[1:] != NULL]
        following = take(openings, _or_null(np.searchsorted(openings, position), len(openings)), NEVER)
        return np.where(self.at(position) == NULL, following, position)

    def cut(self, start: Times, end: Times) -> Cut:
        """Cut some intervals wherever the label changes. Their order stays, and empty parts are left out."""
        first = np.searchsorted(self.edges, start, "right")
        whole, segment = numbers_between(first, np.maximum(np.searchsorted(self.edges, end), first) + 1)
        start = np.maximum(start[whole], take(self.edges, segment - 1, 0))
        end = np.minimum(end[whole], take(self.edges, _or_null(segment, len(self.edges)), np.iinfo(np.int64).max))
        kept = np.flatnonzero(end > start)
        return Cut(whole[kept], start[kept], end[kept], self.labels[segment[kept]])

    def blocks(self, start: Times) -> list[Rows]:
        """Split intervals that are in order and apart into runs, each of which can be cut in little memory."""
        parts_before = np.searchsorted(self.edges, start) + np.arange(len(start))
        return split_by(parts_before // _BLOCK, all_rows(len(start)))


def _or_null(rows: Rows, count: int) -> Rows:
    return np.where(rows < count, rows, NULL)


def disjoint_track(start: Times, end: Times, labels: Rows) -> Track:
    """Make a track of intervals that are in order and do not overlap."""
    between = np.full(len(labels), NULL)
    in_turns = np.stack([between, labels], axis=1).ravel()
    return Track(np.stack([start, end], axis=1).ravel(), np.concatenate([in_turns, [NULL]]))


class Nest(NamedTuple):
    """A nest is intervals that lie within one another. The track has the row of the innermost."""

    track: Track
    parent: Rows


def nest(start: Times, end: Times) -> Nest:
    # Ranges mostly come with the enclosing one first, and then the second sort costs nothing.
    order = order_by(start)
    order = take(order, order_by(take(start, order), -take(end, order)))
    start, end = take(start, order), take(end, order)
    parent = nesting(constant(0, len(start)), start, end)[0]
    # Intervals that overlap without nesting can be given a later one as their parent, which would make a circle.
    parent = null_where(parent >= all_rows(len(parent)), parent)
    edges = np.concatenate([start, end])
    edges.sort(kind="stable")
    labels = np.full(len(edges) + 1, NULL, ROW)
    for first in range(0, len(edges), _BLOCK):
        block = slice(first, first + _BLOCK)
        labels[1:][block] = take(order, _innermost(start, end, parent, edges[block]))
    return Nest(Track(edges, labels), scattered(take(order, parent), order, len(order)))


def _innermost(start: Times, end: Times, parent: Rows, position: Times) -> Rows:
    """Return the innermost interval that is open at each position: the last to start, or else one around that."""
    innermost = np.searchsorted(start, position, "right") - 1
    closed = np.arange(len(position))
    while len(closed := closed[(innermost[closed] != NULL) & (end[innermost[closed]] <= position[closed])]):
        innermost[closed] = parent[innermost[closed]]
    return innermost
