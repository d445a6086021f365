"""A device-wide sync that waits for another thread's or stream's work."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import Array, take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Dialect, Problem, cached_per_context
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import duration

_TEXT = "Wait for your own stream only."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(_TEXT, "cudaDeviceSynchronize();", "cudaStreamSynchronize(stream);"),
    "torch": Advice(_TEXT, "torch.cuda.synchronize()", "torch.cuda.current_stream().synchronize()"),
    "cupy": Advice(_TEXT, "cupy.cuda.Device().synchronize()", "cupy.cuda.get_current_stream().synchronize()"),
}


def _own_work(context: Context, syncs: Array) -> Array:
    return context.graph.operations.last_before(context.program.caller_stream(syncs), syncs)


@cached_per_context
def _waits_for_others(context: Context) -> tuple[Array, Array]:
    """The device-wide syncs that may change, and how long each waited after its caller's stream was done."""
    graph = context.graph
    syncs = np.flatnonzero(context.calls & context.program.has_role(Role.DEVICE_SYNC) & ~context.closing_syncs)
    start = context.program.calls.start[syncs]
    beyond = start + graph.waiting[syncs] - np.maximum(take(graph.time, _own_work(context, syncs), 0), start)
    return syncs, np.maximum(beyond, 0)


@cached_per_context
def device_syncs(context: Context) -> Array:
    """All those of a thread that does much of its waiting for others. They are one line of its code."""
    syncs, beyond = _waits_for_others(context)
    thread = context.program.thread[syncs]
    for_others, in_all = np.bincount(thread, beyond), np.bincount(thread, context.graph.waiting[syncs])
    mask = np.zeros(len(context.calls), bool)
    mask[syncs] = (4 * for_others > in_all)[thread]
    return mask


def detect(context: Context) -> Problem | None:
    syncs, beyond = _waits_for_others(context)
    if not beyond.any():
        return None
    own, ends = _own_work(context, syncs), context.graph.nodes.call_end(syncs)
    own = np.where(take(context.graph.time, own) <= context.graph.time[ends], own, NULL)

    def edit(plan: Plan) -> None:
        waits = plan.into(ends) & plan.of_kind(Edge.WAIT)
        still_waits = np.isin(ends, plan.edges.target[waits & plan.alive])
        plan.drop(waits)
        plan.add(np.where(still_waits, own, NULL), ends, Edge.WAIT, plan.overheads(syncs))

    held = syncs[beyond > 0]
    return Problem(
        title=f"Device-wide syncs wait for other streams' work ({context.often(len(held), 'sync')})",
        evidence=f"Each waits {duration(beyond[beyond > 0].mean())} on average after its caller's stream is done.",
        advice=_ADVICE,
        assumption="the caller needs only what it queued in its own stream",
        calls=held,
        worst=int(syncs[np.argmax(beyond)]),
        edit=edit,
        is_plausible=bool(device_syncs(context).any()),
    )
