"""An ideal pipeline of upload, kernel and download, replayed like a trace."""

from typing import NamedTuple

import numpy as np

from gpuwhy.causes.scheduling import Demands, Network, schedule
from gpuwhy.columns.arrays import previous_in_group
from gpuwhy.columns.types import NULL, Ids, Times
from gpuwhy.platforms.costs import Costs
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS, STREAM_GAP_NS

_UPLOAD, _KERNEL, _DOWNLOAD = range(3)


class PipelineOperations(NamedTuple):
    """These are a pipeline's copies and kernels in the order of issue. A stage is 0, 1 or 2, as in `lengths`."""

    stage: Ids
    start: Times
    end: Times


def schedule_pipeline(
    lengths: tuple[float, float, float], chunks: int, streams: int, costs: Costs, one_engine: bool = False
) -> PipelineOperations:
    """Schedule chunks that each have an upload, a kernel and a download of these lengths. A length of 0 is left out.

    Chunks take turns over the streams, and each kernel fills the device.
    """
    stages = np.flatnonzero(lengths)
    stage = np.tile(stages, chunks)
    length = np.array(lengths, np.int64)[stage]
    stream = np.repeat(np.arange(chunks) % streams, len(stages))
    resource = np.where(stage == _DOWNLOAD, _UPLOAD, stage) if one_engine else stage
    count = len(stage)
    demands = Demands(np.arange(count), resource, np.ones(count, np.int32), length + STREAM_GAP_NS)
    start = schedule(_network(stream, length, costs), demands).time[:count]
    return PipelineOperations(stage, start, start + length)


def _network(stream: Ids, length: Times, costs: Costs) -> Network:
    """Make each operation wait for its launch and for its stream. Its start is a node, and the last node is time 0."""
    count = len(stream)
    starts = np.arange(count)
    launched = ((starts + 1) * costs.launch_ns + LAUNCH_LATENCY_NS).astype(np.int64)
    previous = previous_in_group(stream)
    follows = previous != NULL
    return Network(
        nodes=count + 1,
        recorded=np.zeros(0, np.int64),
        source=np.concatenate([np.full(count, count), previous[follows]]),
        target=np.concatenate([starts, starts[follows]]),
        lag=np.concatenate([launched, length[previous[follows]] + STREAM_GAP_NS]),
    )
