"""Where the turns of a loop begin and end, given an anchor that lies somewhere within each."""

import numpy as np

from gpuwhy.causes.loops.anchors import ALIKE, IRREGULAR_FACTOR, Anchor, sampled
from gpuwhy.causes.loops.sequence import Sequence
from gpuwhy.columns.arrays import take
from gpuwhy.columns.types import NULL, Ids, Rows
from gpuwhy.support.thresholds import Threshold

# A pause counts this many times over as a turn's beginning if it follows a sync, and again if the loop ends there.
# The factor is a judgement: either sign outweighs the jitter between launches, but not the loading of a batch.
_BOUNDARY_WEIGHT: Threshold[int] = 4
# The calls after the last anchor make a turn only if they are this like the turn before. The share is a judgement: it
# asks a short turn to be exact, since whatever follows a loop would otherwise become its last and slowest turn.
_WHOLE_TURN: Threshold[float] = 0.9
_JITTER_NS = 1_000  # This is added to every pause, so that differences below it decide nothing.


def turn_cuts(sequence: Sequence, anchor: Anchor) -> Rows:
    """Return the place in the sequence at which each turn starts, and the one at which the last turn stops."""
    places = anchor.places
    typical = places[1:][np.diff(places) == anchor.size]
    lead = _calls_before_anchor(sequence, places, typical, anchor.size)
    model = typical[-1] - lead
    starts = _starts(sequence.symbols, places, model, lead)
    stop = _stop(sequence, starts, places[-1] + anchor.size - lead, sequence.symbols[model - 1])
    cuts = starts if stop is None else np.concatenate([starts, [stop]])
    return _without_stray_turns(sequence, cuts[cuts >= 0], anchor.size)


def _matching(first: Ids, second: Ids) -> int:
    """Return for how many calls two stretches begin alike."""
    length = min(len(first), len(second))
    differs = first[:length] != second[:length]
    return int(differs.argmax()) if differs.any() else length


def _calls_before_anchor(sequence: Sequence, places: Rows, typical: Rows, size: int) -> int:
    """Return how many of a turn's calls come before its anchor. Each of the `typical` places ends `size` calls."""
    symbols = sequence.symbols
    lead = _matching(symbols[: places[0]][::-1], symbols[places[0] : places[1]][::-1])
    tail = _matching(symbols[places[-1] :], symbols[places[-2] : places[-1]])
    if lead < size and lead + tail == size:  # The loop is a whole number of turns, so it shows where they begin.
        return lead
    # Otherwise a turn begins after the longest pause, in which the host takes up the next piece of work.
    beginnings = typical[sampled(len(typical)), np.newaxis] - np.arange(size)
    weight = np.median(sequence.pause_before(beginnings), axis=0) + _JITTER_NS
    weight[sequence.is_sync[beginnings[-1] - 1]] *= _BOUNDARY_WEIGHT
    weight[(size - tail) % size] *= _BOUNDARY_WEIGHT
    return int(weight.argmax())


def _starts(symbols: Ids, places: Rows, model: int, lead: int) -> Rows:
    """Return where each anchor's turn starts, given the start of a model turn whose anchor comes `lead` calls later.

    Turns vary in length, so this counts back over the repeats of the model's first call alone, and not over all calls.
    A start that would lie before the sequence is negative.
    """
    if not lead:
        return places
    firsts = np.flatnonzero(symbols == symbols[model])
    repeats = np.count_nonzero(symbols[model : model + lead] == symbols[model])
    counted = take(firsts, np.maximum(np.searchsorted(firsts, places) - repeats, NULL))
    previous = np.concatenate([[NULL], places[:-1]])
    estimated = places - lead
    estimated[1:] = np.maximum(estimated[1:], previous[1:] + 1)
    return np.where(counted > previous, counted, estimated)


def _stop(sequence: Sequence, starts: Rows, expected: int, last_symbol: int) -> int | None:
    """Return where the last turn stops, which is after the call that ends a turn, or None if that turn is not whole."""
    start = int(starts[-1])
    stops = start + 1 + np.flatnonzero(sequence.symbols[start:] == last_symbol)
    if not len(stops):
        return None
    stop = int(stops[np.abs(stops - expected).argmin()])
    sizes = np.diff(starts)
    is_usual_size = sizes.min() <= stop - start <= sizes.max()
    is_alike = sequence.likeness(slice(max(starts[-2], 0), start), slice(start, stop)) >= _WHOLE_TURN
    return stop if is_usual_size and is_alike else None


def _without_stray_turns(sequence: Sequence, cuts: Rows, size: int) -> Rows:
    """Leave out the turns at either end that come of the anchor's use before or after the loop."""
    sizes = np.diff(cuts)
    regular = np.flatnonzero((sizes < IRREGULAR_FACTOR * size) & (size < IRREGULAR_FACTOR * sizes))

    def is_like_next(turn: int) -> bool:
        this, following = slice(*cuts[turn : turn + 2]), slice(*cuts[turn + 1 : turn + 3])
        return sequence.likeness(this, following) >= ALIKE

    pairs = regular[:-1][np.diff(regular) == 1]
    first = next(filter(is_like_next, pairs), None)
    last = next(filter(is_like_next, pairs[::-1]), None)
    return cuts[:0] if first is None or last is None else cuts[first : last + 3]
