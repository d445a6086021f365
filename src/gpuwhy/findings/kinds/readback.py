"""A download that the host waits for."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.columns.arrays import mask_of, median
from gpuwhy.columns.types import NULL, Mask, Rows
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.findings.copies import copy_of_sync, pin, syncs_after
from gpuwhy.findings.drains import Drain, drain_by
from gpuwhy.findings.kind import Kind, Problem
from gpuwhy.findings.wording import Advice, Facts, Repeats, Wording
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import size
from gpuwhy.trace.tables.activities import Direction

# A report proposes the fix from this many downloads on. This is a judgement: a program has to fetch its result once.
_FEWEST_DOWNLOADS: Threshold[int] = 2
_ADVICE = Advice(
    "Download asynchronously into pinned memory, and wait once, when the value is needed.",
    "cudaMemcpy(&value, d_value, size, cudaMemcpyDeviceToHost);",
    "cudaMemcpyAsync(&pinned[step], d_value, size, cudaMemcpyDeviceToHost, stream);",
)


@dataclass(frozen=True)
class ReadbackFacts(Facts):
    """The host waited for the `downloads`, in the copy's own call or in a sync right after it."""

    downloads: int
    typical_bytes: int
    drain: Drain

    def wording(self, repeats: Repeats) -> Wording:
        return Wording(
            title=f"Reading results back stalls the GPU ({repeats.often(self.downloads, 'download')})",
            evidence=f"A download of {size(self.typical_bytes)} {self.drain.phrase()}.",
            assumption="the host does not need the value sooner",
            advice=_ADVICE,
        )


@cached_per_context
def _awaited_downloads(context: Context) -> Mask:
    program = context.program
    # A large asynchronous download that blocks does so only because its memory is pageable.
    means_to_wait = program.has_role(Role.COPY) | (program.per_call(program.activities.bytes) <= SMALL_COPY_BYTES)
    synced = copy_of_sync(context)
    has_sync = mask_of(synced[synced != NULL], len(synced))
    is_awaited = (context.graph.blocks_on_copy & means_to_wait) | has_sync
    is_download: Mask = program.per_call(program.activities.direction) == Direction.DOWNLOAD
    return context.calls & is_download & is_awaited


@cached_per_context
def claims(context: Context) -> Mask:
    return _awaited_downloads(context) | syncs_after(context, _awaited_downloads(context))


def _waits(context: Context, copies: Rows, syncs: Rows) -> Rows:
    """Return for each download the call that did most of its waiting, which is the copy or the sync after it."""
    waiting = context.graph.waiting
    synced = copy_of_sync(context)[syncs]
    without_sync = np.setdiff1d(copies, synced)
    longer_of_pair = np.where(waiting[synced] > waiting[syncs], synced, syncs)
    return np.concatenate([without_sync, longer_of_pair])


def detect(context: Context) -> Problem | None:
    program = context.program
    copies = np.flatnonzero(_awaited_downloads(context))
    if not len(copies):
        return None
    syncs = np.flatnonzero(syncs_after(context, _awaited_downloads(context)))
    waits = _waits(context, copies, syncs)

    def edit(plan: Plan) -> None:
        plan.stop_waiting(copies)
        plan.remove_calls(syncs)
        pin(plan, copies)

    typical_bytes = median(program.activities.bytes[program.own_activity[copies]])
    return Problem(
        facts=ReadbackFacts(len(copies), typical_bytes, drain_by(context, waits)),
        calls=copies,
        worst=context.longest(waits),
        edit=edit,
        is_plausible=len(copies) >= _FEWEST_DOWNLOADS,
    )


KIND = Kind(name="readback", facts=ReadbackFacts, detect=detect, claims=claims, removes_waits=True)
