"""An ideal pipeline of upload, kernel and download, replayed like a trace."""

import numpy as np

from gpuwhy.causes.scheduling import Demands, Network, schedule
from gpuwhy.columns.arrays import Array, previous_in_group
from gpuwhy.platforms.costs import Costs
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS, STREAM_GAP_NS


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
    network = Network(
        nodes=count + 1,
        recorded=np.zeros(0),
        source=np.concatenate([origin, before[follows]]),
        target=np.concatenate([starts, starts[follows]]),
        lag=np.concatenate([launched, length[before[follows]] + STREAM_GAP_NS]),
    )
    demands = Demands(starts, stage % 2 if one_engine else stage, np.ones(count), length + STREAM_GAP_NS)
    start = schedule(network, demands).time[:count]
    return stage, start, start + length
