"""The link between the host and a GPU, and how long copies take on it."""

import numpy as np

from gpuwhy.columns.arrays import is_among
from gpuwhy.columns.types import Floats, Rows
from gpuwhy.replay.plan import Plan
from gpuwhy.trace.tables.activities import Direction, Memory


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
