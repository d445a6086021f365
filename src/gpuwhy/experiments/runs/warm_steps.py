"""Which of a run's steps are warm, and when there are enough of them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.causes.loops.warm_up import SLOW_FACTOR
from gpuwhy.columns.types import Floats, Mask, Times
from gpuwhy.experiments.runs.run import Steps
from gpuwhy.recording.hook.step_clock import TURN_AFTER_STEPS
from gpuwhy.support.thresholds import Threshold

# A fifth of the steps are left out even if they look warm, but no more than this many. This is a judgement: caches,
# the allocator and the GPU's clock settle over the first steps, each by too little to stand out.
_SETTLING_STEPS: Threshold[int] = 10
_SETTLING_PART = 5
# A slow step in the first half is a one-off, such as a compilation, if it loses this many times as much as any step in
# the second half. This is a judgement: work that recurs does not vary so much.
_ONE_OFF_FACTOR: Threshold[float] = 4.0
# A one-off ends the warm-up only if it would add this share to the mean. This is a judgement: less does no harm.
_ONE_OFF_SHARE: Threshold[float] = 0.01
# A program that ends by itself needs this many warm steps. This is a judgement: fewer show no spread.
_FEWEST_WARM: Threshold[int] = 5
# Warm steps are timed for at least so long. This is a judgement: it spans the bursts of a busy host, and a hundred
# brief steps, which is how often programs tend to log or save.
_LEAST_SECONDS: Threshold[float] = 1.5
# The mean is steady once its standard error is this share of it. This is a third of the 3% that the mean may be off.
_STEADY_ERROR: Threshold[float] = 0.01
# Uneven steps are timed for so long at most. This is a judgement: by then another run tells more than a longer one.
_MOST_SECONDS: Threshold[float] = 6.0
# Tokens are timed for so long in the hope of two whole warm requests. This is a judgement: a first request, which
# builds a plan for each length, can take several seconds and be steady all the while.
_MOST_SECONDS_FOR_REQUESTS: Threshold[float] = 20.0
# Work that comes every so many steps is told by steps that take this many times the median, and are within this
# factor of the longest. This is a judgement, which keeps a host's hiccups from hiding the period.
_PERIODIC_FACTOR: Threshold[float] = 3.0


@dataclass(frozen=True)
class Series:
    """A series is what a clock has timed. Each of `request_ends` counts the steps until a request's end."""

    durations: Times
    source: str
    first_end_ns: int
    unit: Literal["step", "token"] = "step"
    request_ends: tuple[int, ...] = ()


def steps_of(series: Series | None, started_ns: int, total: int | None = None) -> Steps | None:
    """Return the steps of a program that was started at this time, or None if too few are warm."""
    if not series or not (warm := warm_steps(series)):
        return None
    return Steps(series.durations, warm, series.source, series.unit, series.first_end_ns - started_ns, total)


def warm_steps(series: Series) -> slice | None:
    """Choose the steps that count, or return None if they are too few. Slow steps that recur are among them."""
    warm = _whole_requests(series) or _single_steps(series)
    return warm if warm.stop - warm.start >= _FEWEST_WARM else None


def is_enough(series: Series, least_steps: int, least_seconds: float = 0) -> bool:
    """Tell whether more steps would add little to what is known of the mean."""
    warm = warm_steps(series)
    if not warm or warm.stop - warm.start < least_steps:
        return False
    times: Floats = series.durations[warm].astype(np.float64)
    seconds = times.sum() / 1e9
    if seconds < max(_LEAST_SECONDS, least_seconds):
        return False
    if series.unit == "token":
        ends = [end for end in series.request_ends if warm.start <= end <= warm.stop]
        if len(ends) < 3:
            return bool(seconds >= _MOST_SECONDS_FOR_REQUESTS)
        times = _token_times(series.durations, ends)
    error = times.std(ddof=1) / math.sqrt(len(times))
    return bool(seconds >= _MOST_SECONDS or error <= _STEADY_ERROR * times.mean())


def late_pause(steps: Steps) -> int | None:
    """Return the number, from 1, of the last one-off that was left out although it came after the settling steps."""
    if steps.unit == "token":  # The whole first request is warm-up, as users expect.
        return None
    times: Floats = steps.durations.astype(np.float64)
    pauses = np.flatnonzero(_are_one_offs(times[_SETTLING_STEPS : steps.warm.start], times[steps.warm]))
    return _SETTLING_STEPS + int(pauses[-1]) + 1 if len(pauses) else None


def _whole_requests(series: Series) -> slice | None:
    """Choose whole requests after the first, so that each has its prefill, as by the program's own clock."""
    ends = [end for end in series.request_ends if end >= TURN_AFTER_STEPS]
    if len(ends) < 2:
        return None
    return slice(ends[_warm_up(_token_times(series.durations, ends))], ends[-1])


def _token_times(durations: Times, ends: list[int]) -> Floats:
    """Return the mean time of a token in each request between these ends."""
    elapsed = np.cumsum(durations)[np.array(ends) - 1]
    times: Floats = np.diff(elapsed) / np.diff(ends)
    return times


def _single_steps(series: Series) -> slice:
    durations = series.durations
    start = max(TURN_AFTER_STEPS, min(len(durations) // _SETTLING_PART, _SETTLING_STEPS))
    if series.request_ends and len(durations) - series.request_ends[0] > 2 * _FEWEST_WARM:
        start = max(start, series.request_ends[0] + 1)  # The second request's prefill has too few tokens to share it.
    if start >= len(durations):
        return slice(start, start)
    start += _warm_up(durations[start:].astype(np.float64))
    return _whole_periods(durations, start)


def _warm_up(times: Floats) -> int:
    """Count the slow times at the front, and all up to the last one-off, but no more than half."""
    half = len(times) // 2
    early, later = times[:half], times[half:]
    is_slow = early > SLOW_FACTOR * np.median(later)
    count = int(np.flatnonzero(_are_one_offs(early, later)).max(initial=-1)) + 1
    while count < half and is_slow[count]:
        count += 1
    return count


def _are_one_offs(early: Floats, later: Floats) -> Mask:
    """Mark the early times that lose far more than any later one does, and enough to move the mean of all."""
    usual = np.median(later)
    beyond_later = _ONE_OFF_FACTOR * (later.max() - usual)
    moves_mean = _ONE_OFF_SHARE * usual * (len(early) + len(later))
    is_one_off: Mask = (early > SLOW_FACTOR * usual) & (early - usual > max(beyond_later, moves_mean))
    return is_one_off


def _whole_periods(durations: Times, start: int) -> slice:
    """Cut the steps from `start` on so that work which comes every so many steps has its true share."""
    times = durations[start:]
    long_time = np.sort(times)[-2:].min()  # The very longest may be a one-off.
    slow = start + np.flatnonzero(times > max(_PERIODIC_FACTOR * np.median(times), long_time / _PERIODIC_FACTOR))
    periods = np.unique(np.diff(slow))
    if len(periods) != 1 or max(slow[0] - start, len(durations) - slow[-1]) >= 2 * periods[0]:
        return slice(start, len(durations))
    period, stop = int(periods[0]), int(slow[-1]) + 1
    first = stop - len(slow) * period
    return slice(first if first >= start else first + period, stop)
