"""Which of a loop's turns are warm-up, and which are slow after it."""

import numpy as np

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.loops.loop import Loop
from gpuwhy.columns.arrays import median, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Mask, Times
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.operators import Operators

# A step is slow if it takes more than this many times the median step of its kind. At a loop's beginning, that makes it
# warm-up. The factor is a judgement of how much warm steps vary.
SLOW_FACTOR: Threshold[float] = 1.5
# A slow step also lies this many median deviations above the median. The number is a judgement, which keeps the upper
# end of steps that all vary widely from being named.
_DEVIATIONS: Threshold[int] = 5


def warm_up_turns(graph: Graph, loop: Loop) -> int:
    """Count the turns before the first that is neither slow nor holds start-up, but no more than half of all.

    Warm-up also lasts beyond the turns in which the hook learned shapes, as long as one turn is left.
    """
    shaped = np.flatnonzero(_is_shaped(loop))
    fewest = min(int(shaped.max(initial=NULL)) + 1, len(loop) - 1)
    usual = usual_times(loop.times, loop)
    is_warm = loop.times <= SLOW_FACTOR * usual
    if loop.source == "pattern":
        # The trace does not show the host code that led up to the first turn, which can therefore seem too fast.
        is_warm[0] &= SLOW_FACTOR * loop.times[0] >= usual[0]
    is_cold = holds_startup(graph, loop)
    # What most turns do, such as compiling for each new shape, is no warm-up.
    if 2 * np.count_nonzero(is_cold) <= len(loop):
        is_warm &= ~is_cold
    is_warm[:fewest] = False
    first_warm = int(is_warm.argmax()) if is_warm.any() else len(loop)
    return max(min(first_warm, len(loop) // 2), fewest)


def before_late_shaping(loop: Loop) -> Loop:
    """End a loop before the turns in which the hook learned shapes, if more turns come before them than after."""
    shaped = np.flatnonzero(_is_shaped(loop))
    clean_runs = np.diff(shaped, prepend=NULL, append=len(loop)) - 1
    clean_runs[0] -= 1  # The first turn is hardly ever warm.
    longest = len(shaped) - int(clean_runs[::-1].argmax())
    return loop if longest == len(shaped) else loop.first_turns(int(shaped[longest]))


def _is_shaped(loop: Loop) -> Mask:
    """Select the turns with a part in a shaped step. Its last pause is in the host code before the next submit."""
    shaped = loop.work.program.trace[Operators].shaped_steps
    shaped = shaped.rows(shaped.process == loop.work.process)
    if not len(shaped):
        return np.zeros(len(loop), bool)
    work = loop.work
    next_submit = take(np.concatenate([work.submits, [NULL]]), work.submits_before(shaped.end))
    until = np.maximum(shaped.end, take(work.program.calls.start, next_submit))
    return Intervals(shaped.start, until).overlap(loop.bounds[:-1], loop.bounds[1:]) > 0


def slow_turns(times: Times, loop: Loop) -> Mask:
    """Select among a loop's last turns, whose times are given, those that take far longer than others of their kind."""
    usual = usual_times(times, loop)
    typical_deviation = median(np.abs(times - usual))
    mask: Mask = (times > SLOW_FACTOR * usual) & (times > usual + _DEVIATIONS * typical_deviation)
    return mask


def usual_times(times: Times, loop: Loop) -> Times:
    """Return for each of a loop's last turns, whose times are given, the median among those of its kind."""
    if loop.kinds is None:
        return np.full(len(times), median(times))
    kinds = np.array(loop.kinds[len(loop) - len(times) :])
    usual = np.empty(len(times), np.int64)
    for kind in set(loop.kinds):
        usual[kinds == kind] = median(times[kinds == kind])
    return usual


def holds_startup(graph: Graph, loop: Loop) -> Mask:
    calls = graph.program.calls
    cold = np.flatnonzero(graph.startup > 0)
    cold = cold[take(calls.process, cold) == loop.work.process]
    return np.diff(np.searchsorted(take(calls.start, cold), loop.bounds)) > 0
