"""The loops that a sequence of launches shows, and which of them is the step."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.loops.anchors import ALIKE, FEWEST_TURNS, Anchor, anchors, sampled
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
# Its typical turns must also hold this share of the kernels' time. The share is a judgement: many tiny launches do not
# make a step, but a library's tuning can take more GPU time than all the steps of a short run.
_STEP_KERNEL_TIME: Threshold[float] = 0.1
# An inner loop makes up an outer one if it holds this share of the outer's work. The share is a judgement, which
# leaves room for an epoch's validation.
_MAKES_UP: Threshold[float] = 0.6
# An outer loop is only work that comes every so many steps if it adds no more than this share to their calls. The share
# is a judgement: it is less than an embedding and a head add to the 126 layers of the deepest common model.
_OCCASIONAL_SHARE: Threshold[float] = 0.005
# Its copies and syncs do not count towards that share if the steps have this many calls. The number is a judgement:
# it is more than a chunk of a pipeline has, or a layer so plain that its model needs no other kernel.
_SMALLEST_STEP: Threshold[int] = 5
# An outer loop adds little if its own calls are under this share of an inner turn's. The share is a judgement: more
# than the few extra kernels that some shapes need, and less than a model's head is beside one of its layers.
_LITTLE_OF_A_TURN: Threshold[float] = 0.25
# Turns that each exchange data with the host are steps if an outer turn has this many. The number is a judgement: an
# epoch has more steps and a request more tokens, and a small model has fewer layers.
_MANY_TURNS: Threshold[int] = 16


@dataclass(frozen=True, eq=False)
class Pattern:
    """A pattern is a loop in a sequence. Turn i has the calls from `cuts[i]` to just before `cuts[i + 1]`."""

    anchor: Anchor
    cuts: Rows
    model: slice  # This is a turn that is like most others.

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
        if not any(_comes_of_shapes(sequence, outer, inner) for inner in patterns[place + 1 :])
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
    return step


def _one_for_each_loop(sequence: Sequence, found: list[Anchor]) -> list[Pattern]:
    """Keep for each size of turn the anchor with the most merit, and cut its turns. The largest come first."""
    patterns: list[Pattern] = []
    for anchor in sorted(found, key=lambda anchor: -anchor.merit):
        sizes = (sorted((anchor.size, pattern.anchor.size)) for pattern in patterns)
        if all(larger >= _SAME_LOOP_FACTOR * smaller for smaller, larger in sizes):
            cuts = turn_cuts(sequence, anchor)
            if len(cuts) > FEWEST_TURNS:
                patterns.append(Pattern(anchor, cuts, _model_turn(sequence, anchor)))
    return sorted(patterns, key=lambda pattern: -pattern.anchor.size)


def _model_turn(sequence: Sequence, anchor: Anchor) -> slice:
    """Return the turn of typical size that is most like the one after it, judging by a sample."""
    starts = anchor.places[:-1][np.diff(anchor.places) == anchor.size]
    turns = [slice(start, start + anchor.size) for start in starts[sampled(len(starts))]]
    return max(turns, key=lambda turn: sequence.likeness(turn, slice(turn.stop, turn.stop + anchor.size)))


def _inner_counts(inner: Pattern, outer: Pattern) -> Rows:
    """Return how many turns of the inner loop lie between each two anchors of the outer one."""
    return np.diff(np.searchsorted(inner.anchor.places, outer.anchor.places))


def _turns_in_each(inner: Pattern, outer: Pattern) -> int:
    return median(_inner_counts(inner, outer))


def _makes_up(inner: Pattern, outer: Pattern) -> bool:
    return inner.anchor.work >= _MAKES_UP * outer.anchor.work and _turns_in_each(inner, outer) > 0


def _extra(sequence: Sequence, amounts: Rows, inner: Pattern, outer: Pattern) -> int:
    """Return the most that a typical outer turn adds in one spot to an amount, which is given for each inner turn."""
    places = inner.anchor.places
    excess = amounts - median(amounts)
    holding = np.searchsorted(places, outer.anchor.places, "right") - 1

    def added_by(turn: int) -> int:
        first, stop = max(holding[turn], 0), holding[turn + 1] + 1
        # The outer loop's own calls can have the inner anchor among them, and then pass for one more inner turn.
        near_anchor = range(max(first - 1, 0), min(first + 2, len(amounts)))
        unlike = [one for one in near_anchor if sequence.likeness(slice(*places[one : one + 2]), inner.model) < ALIKE]
        return int(max(excess[first:stop].max(initial=0), amounts[unlike].max(initial=0)))

    return median(np.array([added_by(turn) for turn in sampled(len(holding) - 1)]))


def _comes_of_shapes(sequence: Sequence, outer: Pattern, inner: Pattern) -> bool:
    """Tell whether what looks like an outer loop is only a kernel that some turns of the inner one use."""
    if not _makes_up(inner, outer):
        return False
    extra = _extra(sequence, np.diff(inner.anchor.places), inner, outer)
    counts = _inner_counts(inner, outer)
    is_even = 2 * np.count_nonzero(counts == median(counts)) > len(counts)
    return not extra or (not is_even and extra < _LITTLE_OF_A_TURN * inner.anchor.size)


def _can_be_step(sequence: Sequence, pattern: Pattern) -> bool:
    # One long kernel amid a burst of tiny ones does not make that burst the program's work.
    kernel_time = len(pattern) * float(np.median(np.diff(sequence.kernel_share_before[pattern.cuts])))
    return pattern.anchor.work >= _STEP_WORK and kernel_time >= _STEP_KERNEL_TIME


def _is_better_step(sequence: Sequence, inner: Pattern, outer: Pattern) -> bool:
    """Tell steps within epochs, and tokens within requests, from layers within steps."""
    if inner.anchor.size == 1 or not _makes_up(inner, outer):
        return False
    places = inner.anchor.places
    is_large = inner.anchor.size >= _SMALLEST_STEP
    counted = np.searchsorted(np.flatnonzero(sequence.is_launch), places) if is_large else places
    extra = _extra(sequence, np.diff(counted), inner, outer)
    if extra <= _OCCASIONAL_SHARE * outer.anchor.size:
        return True
    meetings = np.diff(np.searchsorted(np.flatnonzero(sequence.meets_host), places))
    adds_little = extra < _LITTLE_OF_A_TURN * inner.anchor.size
    return median(meetings) > 0 and (adds_little or _turns_in_each(inner, outer) >= max(_MANY_TURNS, len(outer)))
