"""The link between the host and a GPU, and how long copies take on it."""

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import is_among, split_by
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import Floats, Rows, Times
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.replay.plan import Plan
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
# Slower copies meet for longer, which slows them further. Each replay follows that one step, and this many are made.
_MOST_REPLAYS = 4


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


def two_way_copies(program: Program) -> Rows:
    """Return the large uploads and downloads, or none if there is too little of either to hinder the other."""
    activities = program.activities
    large = np.flatnonzero(activities.bytes > SMALL_COPY_BYTES)
    uploads = large[activities.direction[large] == Direction.UPLOAD]
    downloads = large[activities.direction[large] == Direction.DOWNLOAD]
    if not len(uploads) or not len(downloads):
        return large[:0]
    duration = activities.duration
    is_notable = min(duration[uploads].sum(), duration[downloads].sum()) >= _NOTABLE_SHARE * duration.sum()
    return np.union1d(uploads, downloads) if is_notable else large[:0]


def knows_slowdown(program: Program) -> bool:
    """Tell whether a calibration has measured how much the two directions slow each other on this machine."""
    return "upload_slowdown" in program.trace.origin.calibration


def share_link(plan: Plan, copies: Rows) -> None:
    """Slow these copies down where the edits made them meet more of the opposite direction than they did.

    A link carries both directions at once, but they share its acknowledgements and the host's memory.
    """
    program = plan.graph.program
    factor = plan.scenario.pick(*(_CALIBRATED_FACTORS if knows_slowdown(program) else _DEFAULT_FACTORS))
    is_upload = program.activities.direction[copies] == Direction.UPLOAD
    slowdown = factor * np.where(is_upload, plan.costs.upload_slowdown, plan.costs.download_slowdown)
    unhindered = plan.durations(copies)
    recorded_share = _share_beside_opposites(plan, copies, plan.graph.time)
    for _ in range(_MOST_REPLAYS):
        share = np.maximum(_share_beside_opposites(plan, copies, plan.times()) - recorded_share, 0)
        # For that share of its time a copy advances at 1 / (1 + slowdown) of its speed.
        hindered = unhindered / (1 - share * slowdown / (1 + slowdown))
        has_settled = np.allclose(hindered, plan.durations(copies), rtol=_NOTABLE_SHARE)
        plan.set_durations(copies, np.round(hindered))
        if has_settled:
            break


def _share_beside_opposites(plan: Plan, copies: Rows, time: Times) -> Floats:
    """Return for what share of its time each of these copies runs beside one that goes the other way on its link."""
    activities = plan.graph.program.activities
    start = time[plan.graph.nodes.activity_start(copies)]
    end = time[plan.graph.nodes.activity_end(copies)]
    is_upload = activities.direction[copies] == Direction.UPLOAD
    beside = np.zeros(len(copies), np.int64)
    for on_device in split_by(activities.device[copies], np.arange(len(copies))):
        up, down = on_device[is_upload[on_device]], on_device[~is_upload[on_device]]
        for own, opposite in ((up, down), (down, up)):
            beside[own] = Intervals(start[opposite], end[opposite]).overlap(start[own], end[own])
    share: Floats = beside / np.maximum(end - start, 1)
    return share
