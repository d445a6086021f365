"""The link between the host and a GPU, and how long copies take on it."""

from functools import cached_property

import numpy as np

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import is_among, split_by
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import Floats, Rows, Times
from gpuwhy.platforms.costs import Costs
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.activities import Direction, Memory

# Copies in opposite directions are worth a second replay if each direction has this share of the GPU's time. It is a
# judgement: with less, they could not change a prediction by more than a quarter of a percent.
_NOTABLE_SHARE: Threshold[float] = 0.01
# The fast, likely and slow scenarios take these multiples of the default slowdown. Hosts differ a lot: the default is
# that of one with an H100, and on another with an H100, pipelines that overlapped both directions took 25% longer.
_DEFAULT_FACTORS: Threshold[tuple[float, float, float]] = (0.3, 1.0, 5.0)
# They take these multiples of a calibrated slowdown. They are a judgement, which allows for other buffers.
_CALIBRATED_FACTORS: Threshold[tuple[float, float, float]] = (0.6, 1.0, 1.4)


def time_on_link(plan: Plan, copies: Rows) -> Floats:
    """Return how long the bytes of each of these uploads and downloads take at the speed of the plan's link."""
    activities = plan.graph.program.activities
    is_upload = activities.direction[copies] == Direction.UPLOAD
    gbps = np.where(is_upload, plan.costs.upload_gbps, plan.costs.download_gbps)
    length: Floats = np.maximum(activities.bytes[copies], 0) / gbps  # A GB/s is a byte a nanosecond.
    return length


def run_at_link_speed(plan: Plan) -> None:
    """Let the pinned copies run at the speed of the plan's link, be that faster or slower than they did.

    Any other copy is held up by the host, so it gains nothing from a faster link, but cannot outrun a slower one.
    """
    program = plan.graph.program
    activities = program.activities
    crosses = is_among(activities.direction, (Direction.UPLOAD, Direction.DOWNLOAD))
    copies = np.flatnonzero(crosses & (activities.bytes > 0))
    recorded = plan.durations(copies)
    on_link = time_on_link(plan, copies)
    pinned = np.minimum(recorded, plan.costs.copy_latency_ns) + on_link
    is_pinned = program.host_memory[copies] == Memory.PINNED
    plan.set_durations(copies, np.where(is_pinned, pinned, np.maximum(recorded, on_link)))


def knows_slowdown(program: Program) -> bool:
    """Tell whether a calibration has measured how much the two directions slow each other on this machine."""
    return "upload_slowdown" in program.trace.origin.calibration


class TwoWayCopies:
    """These are a graph's large uploads and downloads, or none if there is too little of either to hinder the other.

    A link carries both directions at once, but they share its acknowledgements and the host's memory.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.rows = _notable_copies(graph.program)
        self._is_upload = graph.program.activities.direction[self.rows] == Direction.UPLOAD

    def __len__(self) -> int:
        return len(self.rows)

    def hindrance(self, time: Times, costs: Costs, scenario: Scenario) -> Floats:
        """Return by what factor each copy is slower, if it meets the opposite direction as it does at these times."""
        factor = scenario.pick(*(_CALIBRATED_FACTORS if knows_slowdown(self._graph.program) else _DEFAULT_FACTORS))
        slowdown = factor * np.where(self._is_upload, costs.upload_slowdown, costs.download_slowdown)
        # What a copy met in the recording is in its duration already.
        share = np.maximum(self._share_beside_opposites(time) - self._recorded_share, 0)
        # For that share of its time, a copy advances at 1 / (1 + slowdown) of its speed.
        factors: Floats = 1 / (1 - share * slowdown / (1 + slowdown))
        return factors

    @cached_property
    def _recorded_share(self) -> Floats:
        return self._share_beside_opposites(self._graph.time)

    def _share_beside_opposites(self, time: Times) -> Floats:
        """Return for what share of its time each copy runs beside one that goes the other way on its link."""
        nodes = self._graph.nodes
        start = time[nodes.activity_start(self.rows)]
        end = time[nodes.activity_end(self.rows)]
        beside = np.zeros(len(self), np.int64)
        for on_device in split_by(self._graph.program.activities.device[self.rows], np.arange(len(self))):
            up, down = on_device[self._is_upload[on_device]], on_device[~self._is_upload[on_device]]
            for own, opposite in ((up, down), (down, up)):
                beside[own] = Intervals(start[opposite], end[opposite]).overlap(start[own], end[own])
        share: Floats = beside / np.maximum(end - start, 1)
        return share


def _notable_copies(program: Program) -> Rows:
    activities = program.activities
    large = np.flatnonzero(activities.bytes > SMALL_COPY_BYTES)
    is_upload = activities.direction[large] == Direction.UPLOAD
    is_download = activities.direction[large] == Direction.DOWNLOAD
    if not is_upload.any() or not is_download.any():
        return large[:0]
    duration = activities.duration
    lesser = min(duration[large[is_upload]].sum(), duration[large[is_download]].sum())
    return large[is_upload | is_download] if lesser >= _NOTABLE_SHARE * duration.sum() else large[:0]
