"""Statistics of repeated timings. They are skewed and have outliers, so this goes by order and not by moments."""

import math
from dataclasses import dataclass

import numpy as np

from gpuwhy.columns.arrays import Array

CONFIDENCE = 0.95
_NORMAL_QUANTILE = 1.959964
_EXACT_UP_TO = 200
_MAD_TO_DEVIATION = 1.4826
_ENOUGH_FOR_SHAPE = 30
_SMALLEST_MODE = 0.15
_MODES_APART = 6  # in deviations within a mode
_NOTABLE = 0.03


@dataclass(frozen=True)
class Estimate:
    """A median and its interval, which holds the true one 95% of the time given six samples or more."""

    median_ns: int
    low_ns: int
    high_ns: int
    samples: int

    def is_within(self, share: float, floor_ns: int = 0) -> bool:
        return self.samples >= 6 and self.high_ns - self.low_ns <= 2 * max(share * self.median_ns, floor_ns)


def median_interval(values: Array) -> tuple[float, float, float]:
    """The median, and the order statistics that enclose the true one, whatever the distribution."""
    ordered, count = np.sort(values), len(values)
    if count > _EXACT_UP_TO:
        outside = int((count - _NORMAL_QUANTILE * math.sqrt(count)) / 2) - 1
    else:
        below = np.cumsum([math.comb(count, k) / 2**count for k in range(count + 1)])
        outside = max(int(np.searchsorted(below, (1 - CONFIDENCE) / 2, "right")) - 1, 0)
    return float(np.median(ordered)), float(ordered[outside]), float(ordered[count - 1 - outside])


def estimate(values: Array) -> Estimate:
    if not len(values):
        return Estimate(0, 0, 0, 0)
    median, low, high = map(round, median_interval(values))
    return Estimate(median, low, high, len(values))


def deviation(values: Array) -> float:
    """Robust where there are enough values for that."""
    if len(values) < 5:
        return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    return _MAD_TO_DEVIATION * float(np.median(np.abs(values - np.median(values))))


def warmup_length(values: Array) -> int:
    """How many to drop from the front, at most half: the number that leaves the least standard error (White's MSER)."""
    if len(values) < 4:
        return 0
    # A late outlier must not pass for the end of warm-up.
    late = values[len(values) // 2 :]
    reach = max(5 * deviation(late), _NOTABLE * float(np.median(late)))
    clipped = np.clip(values - np.median(late), -reach, reach)[::-1]
    count = np.arange(1, len(values) + 1)
    error = (np.cumsum(clipped**2) - np.cumsum(clipped) ** 2 / count) / count**2
    return int(np.argmin(error[::-1][: len(values) // 2 + 1]))


def drift(values: Array) -> float | None:
    """The last third against the first, as a share, where that is more than noise."""
    if len(values) < _ENOUGH_FOR_SHAPE:
        return None
    first, last = (median_interval(part) for part in np.array_split(values, 3)[::2])
    gap = max(last[1] - first[2], first[1] - last[2])
    return last[0] / first[0] - 1 if gap > _NOTABLE / 2 * first[0] > 0 else None


def two_modes(values: Array, resolution: float = 0) -> tuple[int, int] | None:
    """The medians of two groups that lie clearly apart. A timer's own steps, of `resolution`, make no groups."""
    if len(values) < _ENOUGH_FOR_SHAPE:
        return None
    ordered, least = np.sort(values), math.ceil(_SMALLEST_MODE * len(values))
    # A few strays may lie between the groups.
    strays = len(values) // 50 + 1
    gaps = (ordered[strays:] - ordered[:-strays])[least - 1 : len(values) - least - strays + 1]
    split = least + int(np.argmax(gaps)) + strays // 2
    low, high = ordered[:split], ordered[split:]
    apart = np.median(high) - np.median(low)
    is_clear = apart > max(
        _MODES_APART * max(deviation(low), deviation(high)), 3 * resolution, _NOTABLE * np.median(low)
    )
    return (round(np.median(low)), round(np.median(high))) if is_clear and gaps.max() > apart / 4 else None


def noise_between(first: Array, second: Array) -> float | None:
    """How far two medians can lie apart by chance, at about three standard errors. None without repeats."""
    if min(len(first), len(second)) < 2:
        return None
    error = math.sqrt(math.pi / 2 * sum(deviation(values) ** 2 / len(values) for values in (first, second)))
    return error * (3 + 6 / min(len(first), len(second)))  # few samples also say little about their own spread
