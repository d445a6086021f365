"""Which of the timeline's host gaps each node of the tree of host code was seen in."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.host.tree import PlacedPieces
from gpuwhy.answers.timeline.host_gaps import HostGaps
from gpuwhy.columns.arrays import last_at_or_before, take
from gpuwhy.columns.types import NULL, Ids, Rows


@dataclass(frozen=True, eq=False)
class GapsOfFunctions:
    """Each row says that a `node` of the tree has time of its own in a `gap`. The rows are sorted by node."""

    node: Rows
    gap: Rows


def gaps_of_functions(placed: PlacedPieces, gaps: HostGaps, thread_of_call: Ids) -> GapsOfFunctions:
    """Find each piece's gap. One that has no time, or only another gap's sample, lies in none."""
    pieces, count = placed.pieces, len(gaps.start)
    if not count or not len(pieces):
        return GapsOfFunctions(gaps.call[:0], gaps.call[:0])
    middle = pieces.start + pieces.ns // 2
    gap = last_at_or_before(take(thread_of_call, gaps.call), gaps.start, pieces.thread, middle)
    is_within = (placed.node != NULL) & (gap != NULL) & (middle < take(gaps.end, gap))
    pairs = np.unique(placed.node[is_within].astype(np.int64) * count + gap[is_within])
    return GapsOfFunctions(pairs // count, pairs % count)
