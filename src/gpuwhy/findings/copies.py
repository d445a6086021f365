"""What the findings about copies have in common."""

import numpy as np

from gpuwhy.columns.arrays import Array, scattered, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.platforms.roles import SUBMITS, SYNCS, Role
from gpuwhy.replay.plan import Plan
from gpuwhy.trace.tables.activities import Direction, Memory

# A sync that comes later than this after a copy has other host code before it, and is not part of the copy.
_RIGHT_AFTER_NS = 100_000


@cached_per_context
def copy_of_sync(context: Context) -> Array:
    """Per call: for a sync that comes right after an asynchronous copy and waits for its stream, that copy's call."""
    program, calls = context.program, context.program.calls
    syncs = np.flatnonzero(program.has_role(*SYNCS) & context.calls)
    before = program.last_among(np.flatnonzero(program.has_role(*SUBMITS, *SYNCS)), program.previous_call[syncs])
    stream = program.call_stream[syncs]
    paired = (take(program.role, before) == Role.ASYNC_COPY) & (
        calls.start[syncs] - calls.end[before] <= _RIGHT_AFTER_NS
    )
    paired &= (stream == NULL) | (stream == program.call_stream[before])
    if not paired.any():
        return constant(NULL, len(calls))
    paired &= ~(context.closing_syncs[syncs] & (program.role[syncs] == Role.DEVICE_SYNC))
    return scattered(before[paired], syncs[paired], len(calls))


def syncs_after(context: Context, copies: Array) -> Array:
    return take(copies, copy_of_sync(context), False)


def pin(plan: Plan, calls: Array) -> None:
    """The pageable ones among the calls' copies run at the speed of the link."""
    program, costs = plan.graph.program, plan.costs
    copies = program.own_activity[calls]
    copies = copies[(copies != NULL) & (take(program.host_memory, copies) == Memory.PAGEABLE)]
    speed = np.where(program.activities.direction[copies] == Direction.UPLOAD, costs.upload_gbps, costs.download_gbps)
    length = costs.copy_latency_ns + program.activities.bytes[copies] / (speed * plan.scenario.pick(1.04, 1.0, 0.94))
    plan.set_durations(copies, np.minimum(length, plan.durations(copies)))
