"""Questions about an ideal pipeline of uploads, kernels and downloads."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.result import Result
from gpuwhy.columns.intervals import Intervals
from gpuwhy.platforms.costs import Costs
from gpuwhy.replay.pipeline import schedule_pipeline
from gpuwhy.support.errors import GpuwhyError

STAGES = ("upload", "kernel", "download")
_CHUNK_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128)
_STREAM_COUNTS = (1, 2, 3, 4)
_AS_GOOD = 1.02
_MOST_CHUNKS = 1000
_LONGEST_NS = 1e13


@dataclass(frozen=True)
class PipelineLayout:
    chunks: int
    streams: int
    predicted_ns: int


@dataclass(frozen=True)
class PipelineSweep:
    """Times are for one instance or step. `best` is the simplest layout within 2% of the fastest."""

    recorded_ns: int
    best: PipelineLayout
    layouts: tuple[PipelineLayout, ...]
    assumption: str


@dataclass(frozen=True)
class PipelineSlot:
    stage: str
    chunk: int
    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class Pipeline(Result):
    copies_per_kernel: float
    hidden_copy_ns: int
    exposed_copy_ns: int
    chunks: int
    streams: int
    serial_ns: int
    predicted_ns: int
    limit: str
    schedule: tuple[PipelineSlot, ...]


def sweep(
    totals: tuple[float, float, float], costs: Costs, one_engine: bool, recorded_ns: int, assumption: str
) -> PipelineSweep:
    layouts = []
    for chunks in _CHUNK_COUNTS:
        upload, kernel, download = (total / chunks + costs.copy_latency_ns * (total > 0) for total in totals)
        for streams in (count for count in _STREAM_COUNTS if count <= chunks):
            end = schedule_pipeline((upload, kernel, download), chunks, streams, costs, one_engine)[2]
            layouts.append(PipelineLayout(chunks, streams, int(end.max())))
    fastest = min(layout.predicted_ns for layout in layouts)
    best = next(layout for layout in layouts if layout.predicted_ns <= _AS_GOOD * fastest)
    return PipelineSweep(recorded_ns, best, tuple(layouts), assumption)


def pipeline(copy_ns: float, kernel_ns: float, download_ns: float, chunks: int, streams: int) -> Pipeline:
    """The schedule of chunks that each need one upload, one kernel and perhaps one download."""
    lengths = (copy_ns, kernel_ns, download_ns)
    if min(copy_ns, kernel_ns) < 1 or max(lengths) > _LONGEST_NS:
        raise GpuwhyError("The copy and the kernel must each take from 1 ns to a few hours. Give times such as 0.6ms.")
    if not 1 <= min(chunks, streams) <= max(chunks, streams) <= _MOST_CHUNKS:
        raise GpuwhyError(f"Give numbers of chunks and streams from 1 to {_MOST_CHUNKS}.")
    stage, start, end = schedule_pipeline(lengths, chunks, streams, Costs())
    is_copy = stage != STAGES.index("kernel")
    hidden = int(Intervals(start[~is_copy], end[~is_copy]).overlap(start[is_copy], end[is_copy]).sum())
    chunk = np.arange(len(stage)) // (len(stage) // chunks)
    return Pipeline(
        copies_per_kernel=kernel_ns / copy_ns,
        hidden_copy_ns=hidden,
        exposed_copy_ns=int((end - start)[is_copy].sum()) - hidden,
        chunks=chunks,
        streams=streams,
        serial_ns=int(schedule_pipeline(lengths, chunks, 1, Costs())[2].max()),
        predicted_ns=int(end.max()),
        limit=STAGES[int(np.argmax(lengths))] if streams * max(lengths) >= sum(lengths) else "streams",
        schedule=tuple(
            PipelineSlot(STAGES[s], int(c), int(a), int(b)) for s, c, a, b in zip(stage, chunk, start, end, strict=True)
        ),
    )
