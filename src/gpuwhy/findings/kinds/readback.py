"""A download that the host waits for."""

import numpy as np

from gpuwhy.columns.arrays import Array, mask_of, median
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Dialect, Problem, cached_per_context
from gpuwhy.findings.copies import copy_of_sync, pin, syncs_after
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import size
from gpuwhy.trace.tables.activities import Direction

_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Download asynchronously into pinned memory, and wait once, when the value is needed.",
        "cudaMemcpy(&value, d_value, size, cudaMemcpyDeviceToHost);",
        "cudaMemcpyAsync(&pinned[step], d_value, size, cudaMemcpyDeviceToHost, stream);",
    ),
    "torch": Advice("Keep the value on the GPU and read it once.", "total += loss.item()", "total += loss.detach()"),
    "cupy": Advice("Keep the value on the GPU and read it once.", "total += float(x.sum())", "total += x.sum()"),
}


@cached_per_context
def downloads(context: Context) -> Array:
    program, paired = context.program, copy_of_sync(context)
    # A large asynchronous download that blocks does so only because its memory is pageable.
    meant_to_wait = program.has_role(Role.COPY) | (program.per_call(program.activities.bytes) <= SMALL_COPY_BYTES)
    awaited = context.graph.blocks_on_copy & meant_to_wait | mask_of(paired[paired != NULL], len(paired))
    mask: Array = context.calls & (program.per_call(program.activities.direction) == Direction.DOWNLOAD) & awaited
    return mask


def detect(context: Context) -> Problem | None:
    copies, syncs = np.flatnonzero(downloads(context)), np.flatnonzero(syncs_after(context, downloads(context)))
    if not len(copies):
        return None
    waits = np.concatenate([np.setdiff1d(copies, copy_of_sync(context)[syncs]), syncs])
    waiting = context.graph.waiting
    paired = copy_of_sync(context)[waits]
    waits = np.where((paired != NULL) & (waiting[paired] > waiting[waits]), paired, waits)

    def edit(plan: Plan) -> None:
        plan.stop_waiting(copies)
        plan.remove_calls(syncs)
        pin(plan, copies)

    typical = size(median(context.program.per_call(context.program.activities.bytes)[copies]))
    return Problem(
        title=f"Reading results back stalls the GPU ({context.often(len(copies), 'download')})",
        evidence=f"A download of {typical} {context.stall_evidence(waits)}.",
        advice=_ADVICE,
        assumption="the host does not need the value sooner",
        calls=copies,
        worst=context.longest(waits),
        edit=edit,
        is_plausible=len(copies) > 1,  # a program has to fetch its result once
    )
