"""The rules and the edit that the findings about copies share."""

import numpy as np

from gpuwhy.columns.arrays import scattered, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL, Mask, Rows
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.platforms.costs import CostSource
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.platforms.roles import SUBMITS, SYNCS, Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.activities import Direction, Memory

# A sync that comes later than this after a copy has other host code before it, and is no part of the copy. In seven
# recordings of ordinary programs on an H100, the sync typically came 5 µs after its copy, and within 64 µs in 99%.
_RIGHT_AFTER_NS: Threshold[int] = 100_000
# A pinned copy runs at these shares of the link's speed in the fast, likely and slow scenarios. On an H200, 92% of
# some 800 pinned copies of 16 or 32 MiB ran within these shares of their program's median speed.
_LINK_SPEED_FACTORS: Threshold[tuple[float, float, float]] = (1.04, 1.0, 0.94)
_SPEED_SOURCES = {
    "flag": "as given",
    "trace": "as this trace's pinned copies do",
    "calibration": "as calibrated",
    "default": "a default for this GPU; set --link-gbps or run `gpuwhy calibrate`",
}


def link_assumption(upload_gbps: float, source: CostSource) -> str:
    return f"pinned uploads run at {upload_gbps:.0f} GB/s ({_SPEED_SOURCES[source]})"


def copies_much_pageable_memory(context: Context) -> Mask:
    """Tell for each call whether its copy is of pageable memory, and too large to be staged without waiting."""
    program = context.program
    is_large = (program.host_memory == Memory.PAGEABLE) & (program.activities.bytes > SMALL_COPY_BYTES)
    return take(is_large, program.own_activity, False)


@cached_per_context
def copy_of_sync(context: Context) -> Rows:
    """Return for each sync the asynchronous copy right before it in its stream. Any other call has NULL."""
    program = context.program
    calls = program.calls
    syncs = np.flatnonzero(program.has_role(*SYNCS) & context.calls)
    before = program.last_among(np.flatnonzero(program.has_role(*SUBMITS, *SYNCS)), program.previous_call[syncs])
    stream = program.call_stream[syncs]
    paired = take(program.role, before) == Role.ASYNC_COPY
    paired &= calls.start[syncs] - calls.end[before] <= _RIGHT_AFTER_NS
    paired &= (stream == NULL) | (stream == program.call_stream[before])
    if not paired.any():
        return constant(NULL, len(calls))
    # A device-wide sync that ends a range is there for the range, whatever came before it.
    paired &= ~(context.closing_syncs[syncs] & (program.role[syncs] == Role.DEVICE_SYNC))
    return scattered(before[paired], syncs[paired], len(calls))


def syncs_after(context: Context, copies: Mask) -> Mask:
    """Select the syncs that belong to these calls' copies."""
    return take(copies, copy_of_sync(context), False)


def pin(plan: Plan, calls: Rows) -> None:
    """Let the pageable ones among these calls' copies run at the speed of the link."""
    program = plan.graph.program
    costs = plan.costs
    own = program.own_activity[calls]
    copies = own[(own != NULL) & (take(program.host_memory, own) == Memory.PAGEABLE)]
    is_upload = program.activities.direction[copies] == Direction.UPLOAD
    gbps = np.where(is_upload, costs.upload_gbps, costs.download_gbps) * plan.scenario.pick(*_LINK_SPEED_FACTORS)
    length = costs.copy_latency_ns + program.activities.bytes[copies] / gbps  # A GB/s is a byte a nanosecond.
    plan.set_durations(copies, np.minimum(length, plan.durations(copies)))
