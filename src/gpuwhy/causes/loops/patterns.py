"""The loops that a sequence of launches shows, and which of them is the step."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.loops.anchors import FEWEST_TURNS, Anchor, anchors
from gpuwhy.causes.loops.sequence import Sequence
from gpuwhy.causes.loops.turns import turn_cuts
from gpuwhy.columns.arrays import median
from gpuwhy.columns.types import Rows
from gpuwhy.support.thresholds import Threshold

# Anchors whose turns differ in size by less than this factor stand for the same loop. The factor is a judgement, half
# way between the same loop and one with two turns in each of the other's.
_SAME_LOOP_FACTOR: Threshold[float] = 1.5
# A loop can be the step only if it holds this share of the work. The share is a judgement: a little under half, so
# that a program with two like phases still has a step.
_STEP_WORK: Threshold[float] = 0.4
# It must also hold this share of the kernels' time. The share is a judgement: many tiny launches do not make a step,
# but a library's tuning can take more GPU time than all the steps of a short run.
_STEP_KERNEL_TIME: Threshold[float] = 0.1
# An inner loop makes up an outer one if it holds this share of the outer's work. The share is a judgement, which
# leaves room for an epoch's validation.
_MAKES_UP: Threshold[float] = 0.6
# An outer loop is only work that comes every so many steps if it adds no more than this share to their calls. The share
# is a judgement: it is less than an embedding and a head add to the 126 layers of the deepest common model.
_OCCASIONAL_SHARE: Threshold[float] = 0.005
# An outer loop that comes at uneven intervals must add this share of an inner turn's calls. The share is a judgement:
# the few extra kernels that some shapes need come at random, and are no loop.
_UNEVEN_EXTRA: Threshold[float] = 0.25
# Turns that each exchange data with the host are steps if an outer turn has this many. The number is a judgement: an
# epoch has more steps and a request more tokens, and a small model has fewer layers.
_MANY_TURNS: Threshold[int] = 16


@dataclass(frozen=True, eq=False)
class Pattern:
    """A pattern is a loop in a sequence. Turn i has the calls from `cuts[i]` to just before `cuts[i + 1]`."""

    anchor: Anchor
    cuts: Rows

    def __len__(self) -> int:
        return len(self.cuts) - 1


def patterns_in(sequence: Sequence) -> list[Pattern]:
    """Return the loops of a sequence. Those with the most calls in a turn come first."""
    if len(sequence) < FEWEST_TURNS:
        return []
    patterns = _one_for_each_loop(sequence, anchors(sequence))
    return [
        outer
        for place, outer in enumerate(patterns)
        if not any(_comes_of_shapes(outer, inner) for inner in patterns[place + 1 :])
    ]


def step_among(sequence: Sequence, patterns: list[Pattern]) -> Pattern | None:
    """Return the outermost loop that holds enough work, or one within it if the rest only comes every so often."""
    able = [pattern for pattern in patterns if _can_be_step(sequence, pattern)]
    outermost = [one for place, one in enumerate(able) if not any(_turns_in_each(one, outer) for outer in able[:place])]
    if not outermost:
        return None
    # Of loops that run one after another, the one with the most work speaks for the program.
    step = max(outermost, key=lambda one: one.anchor.work)
    for inner in able[able.index(step) + 1 :]:
        if _is_better_step(sequence, inner, step):
            step = inner
        elif _turns_in_each(inner, step) >= FEWEST_TURNS:
            break
    return step


def _one_for_each_loop(sequence: Sequence, found: list[Anchor]) -> list[Pattern]:
    """Keep for each size of turn the anchor with the most merit, and cut its turns. The largest come first."""
    patterns: list[Pattern] = []
    for anchor in sorted(found, key=lambda anchor: -anchor.merit):
        sizes = (sorted((anchor.size, pattern.anchor.size)) for pattern in patterns)
        if all(larger >= _SAME_LOOP_FACTOR * smaller for smaller, larger in sizes):
            cuts = turn_cuts(sequence, anchor)
            if len(cuts) > FEWEST_TURNS:
                patterns.append(Pattern(anchor, cuts))
    return sorted(patterns, key=lambda pattern: -pattern.anchor.size)


def _inner_counts(inner: Pattern, outer: Pattern) -> Rows:
    """Return how many turns of the inner loop lie between each two anchors of the outer one."""
    return np.diff(np.searchsorted(inner.anchor.places, outer.anchor.places))


def _turns_in_each(inner: Pattern, outer: Pattern) -> int:
    return median(_inner_counts(inner, outer))


def _makes_up(inner: Pattern, outer: Pattern) -> bool:
    return inner.anchor.work >= _MAKES_UP * outer.anchor.work and _turns_in_each(inner, outer) > 0


def _extra_calls(inner: Pattern, outer: Pattern) -> int:
    """Return how many calls a typical turn of the outer loop has beyond the turns of the inner one."""
    places = inner.anchor.places
    extra = np.maximum(np.diff(places) - inner.anchor.size, 0)
    extra_before = np.concatenate([[0], np.cumsum(extra)])
    # An outer loop's own work lies around its anchor, but need not lie in the very same inner turn.
    holding = np.searchsorted(places, outer.anchor.places, "right") - 1
    first, stop = np.clip(holding - 1, 0, len(extra)), np.clip(holding + 2, 0, len(extra))
    return median(extra_before[stop] - extra_before[first])


def _comes_of_shapes(outer: Pattern, inner: Pattern) -> bool:
    """Tell whether what looks like an outer loop is only a kernel that some turns of the inner one use."""
    if not _makes_up(inner, outer):
        return False
    extra = _extra_calls(inner, outer)
    counts = _inner_counts(inner, outer)
    is_even = 2 * np.count_nonzero(counts == median(counts)) > len(counts)
    return not extra or (not is_even and extra < _UNEVEN_EXTRA * inner.anchor.size)


def _can_be_step(sequence: Sequence, pattern: Pattern) -> bool:
    first, stop = pattern.cuts[0], pattern.cuts[-1]
    kernel_time = sequence.kernel_share_before[stop] - sequence.kernel_share_before[first]
    return pattern.anchor.work >= _STEP_WORK and kernel_time >= _STEP_KERNEL_TIME


def _is_better_step(sequence: Sequence, inner: Pattern, outer: Pattern) -> bool:
    """Tell steps within epochs, and tokens within requests, from layers within steps."""
    if inner.anchor.size == 1 or not _makes_up(inner, outer):
        return False
    if _extra_calls(inner, outer) <= _OCCASIONAL_SHARE * outer.anchor.size:
        return True
    meetings = np.diff(np.searchsorted(np.flatnonzero(sequence.meets_host), inner.cuts))
    return median(meetings) > 0 and _turns_in_each(inner, outer) >= max(_MANY_TURNS, len(outer))
