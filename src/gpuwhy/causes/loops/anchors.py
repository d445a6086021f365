"""The search for anchors: calls that come once in each turn of some loop.

Turns need not be equal. Kernels change with the shapes, and some work comes only every so often, but something in a
loop, such as its loss or its upload, is there in every turn. The calls from one such anchor to the next are a turn.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpuwhy.causes.loops.sequence import Sequence
from gpuwhy.columns.arrays import group_ids, last_of_largest, median, median_by, previous_in_group, take
from gpuwhy.columns.types import NULL, Floats, Ids, Integers, Rows
from gpuwhy.support.thresholds import Threshold

# A pattern is a loop once it occurs this often. That twice can be chance is a judgement.
FEWEST_TURNS: Threshold[int] = 3
# A loop is of interest if it holds this share of the work. The share is a judgement: a model's forward layers hold
# about a third of a training step.
_LEAST_WORK: Threshold[float] = 0.25
# A turn is regular if it has fewer than this many times the calls of the median turn. The factor is a judgement of how
# much shapes change a turn. A longer one has an outer loop's work in it, or is a break between two phases.
IRREGULAR_FACTOR: Threshold[int] = 2
# Turns are alike if their mixes of kernels agree this far. The share is a judgement: it lies below what neighbouring
# steps of BERT with varying lengths reach, and above what the two halves of a transformer's layer do.
ALIKE: Threshold[float] = 0.75
# Values repeat if this share of them do. The share is a judgement, which allows for a break in every tenth turn.
_NEARLY_ALL: Threshold[float] = 0.75
# Where every kernel of a turn runs more than once, a run of this many calls can still be unique. It is a power of two.
_RUN_LENGTH = 8
# Anchors whose counts lie within this factor compete, and only the best is examined. This bounds the search's time.
_COUNT_STEP = 1.1
# Of two anchors for one loop, that with more turns of exactly one size wins if it has nearly as much work. Such turns
# add up to this share to its merit. The share is a judgement: an anchor that every kind of step has must still win.
_EXACTNESS_BONUS: Threshold[float] = 0.1
_ALL_BUT_LITTLE = 0.98
_SAMPLES = 9
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_HASH_FACTOR = np.uint32(2_654_435_761)
_HASH_BITS = 20


@dataclass(frozen=True, eq=False)
class Anchor:
    """An anchor comes at these `places` of a sequence, typically `size` calls apart.

    `work` is the share of the sequence's work that lies in its regular turns. Anchors compete by their `merit`.
    """

    places: Rows
    size: int
    work: float
    merit: float


class _Repeats(NamedTuple):
    """These have a row for each symbol, and mean what an anchor's fields do."""

    size: Integers
    work: Floats
    merit: Floats


def anchors(sequence: Sequence) -> list[Anchor]:
    """Return the anchors whose turns are alike and hold enough work. Many may stand for the same loop."""
    found = _sound(sequence, _candidates(sequence, sequence.symbols))
    # Runs are for loops in which every kernel repeats. They take time, and add little where one kernel is all the work.
    if any(anchor.size == 1 and anchor.work >= _ALL_BUT_LITTLE for anchor in found):
        return found
    runs = _candidates(sequence, _runs(sequence.symbols))
    return found + _sound(sequence, (_with_missed_turns(sequence.symbols, anchor) for anchor in runs))


def _sound(sequence: Sequence, candidates: Iterable[Anchor]) -> list[Anchor]:
    return [anchor for anchor in candidates if not _comes_in_a_rhythm(anchor) and _has_like_turns(sequence, anchor)]


def sampled(count: int) -> Rows:
    """Return a few of so many rows. They are well spread, but not evenly, which could fall in step with a loop."""
    if count <= _SAMPLES:
        return np.arange(count)
    shares = _GOLDEN_RATIO * np.arange(1, _SAMPLES + 1) % 1
    return np.unique((shares * count).astype(int))


def _runs(symbols: Ids) -> Ids:
    """Return for each call a number that stands for its symbol together with the few before it.

    Two runs can get the same number. That spoils them as anchors and does no other harm, since each anchor is examined.
    """
    hashed = symbols.astype(np.uint32)
    reach = 1
    while reach < _RUN_LENGTH:
        hashed = _scrambled(hashed)
        hashed[reach:] += hashed[:-reach] * _HASH_FACTOR
        reach *= 2
    return group_ids((_scrambled(hashed) >> np.uint32(32 - _HASH_BITS)).view(np.int32))


def _scrambled(numbers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    product = (numbers + np.uint32(1)) * _HASH_FACTOR
    scrambled: NDArray[np.uint32] = product ^ (product >> np.uint32(15))
    return scrambled


def _with_missed_turns(symbols: Ids, anchor: Anchor) -> Anchor:
    """Add the places that a run of calls misses because other calls come just before it, as at a loop's beginning."""
    places, size = anchor.places, anchor.size
    last_typical = places[1:][np.diff(places) == size][-1]
    turn = symbols[last_typical - size : last_typical]
    for _ in range(math.ceil(_RUN_LENGTH / size)):
        earlier = places[np.diff(places, prepend=-size) >= 2 * size] - size
        is_turn = (symbols[earlier[:, np.newaxis] + np.arange(size)] == turn).all(axis=1)
        missed = earlier[is_turn]
        if not len(missed):
            break
        places = np.insert(places, np.searchsorted(places, missed), missed)
    return replace(anchor, places=places)


def _candidates(sequence: Sequence, symbols: Ids) -> Iterator[Anchor]:
    """Yield for each number of repeats the symbol with the most merit."""
    counts = np.bincount(symbols)
    size, work, merit = _repeats(sequence, symbols, counts)
    repeated = np.flatnonzero((counts >= FEWEST_TURNS) & (work >= _LEAST_WORK))
    if not len(repeated):
        return
    bracket = (np.log(counts[repeated]) / np.log(_COUNT_STEP)).astype(np.int64)
    parts_per_million = np.round(merit[repeated] * 1e6).astype(np.int64)
    for best in repeated[last_of_largest(bracket, parts_per_million, int(bracket.max()) + 1)]:
        yield Anchor(np.flatnonzero(symbols == best), int(size[best]), float(work[best]), float(merit[best]))


def _repeats(sequence: Sequence, symbols: Ids, counts: Integers) -> _Repeats:
    previous = previous_in_group(symbols)
    repeats = np.flatnonzero(previous != NULL)
    symbol, earlier = take(symbols, repeats), take(previous, repeats)
    distance = repeats - earlier
    size = median_by(symbol, distance, len(counts))
    usual_distance = take(size, symbol)
    turn_work = take(sequence.work_before, repeats) - take(sequence.work_before, earlier)
    turn_work *= distance < IRREGULAR_FACTOR * usual_distance
    distances = np.maximum(counts - 1, 1)
    # There is one turn more than there are distances between repeats.
    work = np.minimum(np.bincount(symbol, turn_work, len(counts)) * counts / distances, 1)
    exact_share = np.bincount(symbol, distance == usual_distance, len(counts)) / distances
    return _Repeats(size, work, work * (1 + _EXACTNESS_BONUS * exact_share))


def repeats_every(period: int, values: Integers) -> bool:
    """Tell whether nearly all values equal the one that comes a period later."""
    return len(values) > period and bool(np.mean(values[period:] == values[:-period]) >= _NEARLY_ALL)


def _comes_in_a_rhythm(anchor: Anchor) -> bool:
    """Tell whether an anchor comes two or three times in each turn, which shows in distances that take turns."""
    distances = np.diff(anchor.places)
    regular = distances[distances < IRREGULAR_FACTOR * anchor.size]
    mostly_changes = 2 * np.count_nonzero(np.diff(regular)) > len(regular)
    return bool(mostly_changes) and any(repeats_every(beats, regular) for beats in (2, 3) if 3 * beats <= len(regular))


def _has_like_turns(sequence: Sequence, anchor: Anchor) -> bool:
    """Tell whether most turns are like the next, judging by a sample."""
    verdicts = []
    for turn in sampled(len(anchor.places) - 2):
        this, following = itertools.starmap(slice, itertools.pairwise(anchor.places[turn : turn + 3]))
        verdicts.append(sequence.likeness(this, following) >= ALIKE)
    return median(np.array(verdicts, int)) == 1
