"""Each GPU's counters over time, in few enough samples to draw."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.timeline.tracks import device_title
from gpuwhy.columns.arrays import distinct, run_ends, run_starts
from gpuwhy.columns.types import Floats, Ids, Times
from gpuwhy.kernels.inside.samples import without_overlaps
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.counters import Counters

_MOST_SAMPLES = 40_000
# These are shown whatever they hold. Any other counter has a track if it ever reaches this share of its peak.
_ALWAYS_SHOWN = ("multiprocessors", "memory")
_LEAST_SHOWN = 0.1


@dataclass(frozen=True, eq=False)
class CounterTracks:
    """These are the samples of the GPU whose tracks have the title `group`. A share that is not known is NaN."""

    group: str
    start: Times
    end: Times
    shares: dict[str, Floats]


def counter_tracks(trace: Trace) -> list[CounterTracks]:
    counters = without_overlaps(trace[Counters])
    merged = -(-len(counters) // _MOST_SAMPLES)
    return [
        _of_device(device_title(trace, device), counters.rows(counters.device == device), merged)
        for device in distinct(counters.device).tolist()
    ]


def _of_device(title: str, counters: Counters, merged: int) -> CounterTracks:
    """Make one sample of every `merged` that follow one another without a pause."""
    follows_pause = np.concatenate([[False], counters.start[1:] - counters.end[:-1] > counters.duration[1:]])
    sample = np.cumsum(run_starts(np.arange(len(counters)) // merged) | follows_pause) - 1
    start, end = counters.start[run_starts(sample)], counters.end[run_ends(sample)]
    end[:-1] = np.minimum(end[:-1], start[1:])  # Rounded times can overlap a little.
    known = {name: values for name, values in _shares(counters).items() if not np.isnan(values).all()}
    shares = {
        name: _means(sample, values, counters.duration)
        for name, values in known.items()
        if name in _ALWAYS_SHOWN or np.nanmax(values) >= _LEAST_SHOWN
    }
    return CounterTracks(title, start, end, shares)


def _shares(counters: Counters) -> dict[str, Floats]:
    return {
        "multiprocessors": counters.multiprocessors,
        "tensor": counters.tensor,
        "fp32": counters.fp32,
        "fp64": counters.fp64,
        "l1": counters.l1,
        "l2": counters.l2,
        "memory": counters.memory_read + counters.memory_write,
        "link_in": counters.link_in,
        "link_out": counters.link_out,
    }


def _means(sample: Ids, shares: Floats, ns: Times) -> Floats:
    """Weigh the shares by their time. Counters can read a little over the peak, which no share may."""
    means: Floats = np.minimum(np.bincount(sample, shares * ns) / np.bincount(sample, ns), 1)
    return means
