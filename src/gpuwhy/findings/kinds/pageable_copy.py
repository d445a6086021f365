"""Copies of pageable memory, which block their caller and crawl."""

import numpy as np

from gpuwhy.columns.arrays import Array, median
from gpuwhy.findings.context import Advice, Context, Dialect, Problem, cached_per_context
from gpuwhy.findings.copies import pin, syncs_after
from gpuwhy.findings.kinds import readback
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import duration, size
from gpuwhy.trace.tables.activities import Memory

_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Allocate the host buffers pinned, once, and copy with cudaMemcpyAsync.",
        "float* host = (float*)malloc(bytes);",
        "float* host; cudaMallocHost(&host, bytes);",
    ),
    "torch": Advice(
        "Pin the host tensors, with pin_memory=True in a DataLoader, and copy without blocking.",
        'x = batch.to("cuda")',
        'x = pinned_batch.to("cuda", non_blocking=True)',
    ),
    "cupy": Advice(
        "Fill a pinned array and copy from that.",
        "host = numpy.empty(shape, dtype)",
        "host = cupyx.empty_pinned(shape, dtype)",
    ),
}


@cached_per_context
def pageable_copies(context: Context) -> Array:
    program = context.program
    large = (program.host_memory == Memory.PAGEABLE) & (program.activities.bytes > SMALL_COPY_BYTES)
    copies = context.calls & program.has_role(Role.COPY, Role.ASYNC_COPY) & program.per_call(large, False)
    mask: Array = copies & ~readback.downloads(context)
    return mask


def detect(context: Context) -> Problem | None:
    program, calls = context.program, np.flatnonzero(pageable_copies(context))
    if not len(calls):
        return None
    syncs = np.flatnonzero(syncs_after(context, pageable_copies(context)) & ~context.closing_syncs)

    def edit(plan: Plan) -> None:
        plan.stop_waiting(calls)
        plan.remove_calls(syncs)
        pin(plan, calls)

    copies = program.activities.rows(program.own_activity[calls])
    speed = copies.bytes.sum() / max(copies.duration.sum(), 1)
    return Problem(
        title=f"Copies of pageable memory block and crawl ({context.often(len(calls), 'copy', 'copies')})",
        evidence=f"A copy of {size(median(copies.bytes))} holds the host for "
        f"{duration(median(program.calls.duration[calls]))}; they run at {speed:.1f} GB/s.",
        advice=_ADVICE,
        assumption=f"{context.replayer.machine.link_assumption()}, and the host leaves the buffer alone meanwhile",
        calls=calls,
        worst=context.longest(calls),
        edit=edit,
    )
