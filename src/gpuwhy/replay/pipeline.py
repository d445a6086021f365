"""An ideal pipeline of upload, kernel and download, replayed like a trace."""

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.limits import LAUNCH_LATENCY_NS, STREAM_GAP_NS
from gpuwhy.trace.arrays import Array, previous_in_group
from gpuwhy.trace.costs import Costs


def schedule_pipeline(
    lengths: tuple[float, float, float], chunks: int, streams: int, costs: Costs, one_engine: bool = False
) -> tuple[Array, Array, Array]:
    """Per operation, in the order of issue: its stage (0 to 2), start and end. `lengths` are those of one chunk.

    Chunks take turns over the streams, and each kernel fills the device.
    """
    stage = np.tile(np.flatnonzero(lengths), chunks)
    count = len(stage)
    length = np.array(lengths, np.int64)[stage]
    starts, origin = np.arange(count), np.full(count, count)
    before = previous_in_group(starts // (count // chunks) % streams)
    follows = before >= 0
    launched = (starts + 1) * costs.launch_ns + LAUNCH_LATENCY_NS
    start = _core.reschedule(
        np.zeros(count + 1, np.int64),
        np.concatenate([origin, before[follows]]).astype(np.int32),
        np.concatenate([starts, starts[follows]]).astype(np.int32),
        np.concatenate([launched, length[before[follows]] + STREAM_GAP_NS]).astype(np.int64),
        starts.astype(np.int32),
        (stage % 2 if one_engine else stage).astype(np.int32),
        np.ones(count, np.int32),
        length + STREAM_GAP_NS,
        1,
    )[0][:count]
    return stage, start, start + length
