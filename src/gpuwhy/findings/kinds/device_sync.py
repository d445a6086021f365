"""A device-wide sync that waits for another thread's or stream's work."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import NULL, Array, take
from gpuwhy.findings.context import Advice, Case, Dialect, Problem, once
from gpuwhy.platforms.roles import Role
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import duration

_TEXT = "Wait for your own stream only."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(_TEXT, "cudaDeviceSynchronize();", "cudaStreamSynchronize(stream);"),
    "torch": Advice(_TEXT, "torch.cuda.synchronize()", "torch.cuda.current_stream().synchronize()"),
    "cupy": Advice(_TEXT, "cupy.cuda.Device().synchronize()", "cupy.cuda.get_current_stream().synchronize()"),
}


def _own_work(case: Case, syncs: Array) -> Array:
    return case.graph.operations.last_before(case.program.caller_stream(syncs), syncs)


@once
def _waits_for_others(case: Case) -> tuple[Array, Array]:
    """The device-wide syncs that may change, and how long each waited after its caller's stream was done."""
    graph = case.graph
    syncs = np.flatnonzero(case.calls & case.program.has_role(Role.DEVICE_SYNC) & ~case.closing_syncs)
    start = case.program.calls.start[syncs]
    beyond = start + graph.waiting[syncs] - np.maximum(take(graph.time, _own_work(case, syncs), 0), start)
    return syncs, np.maximum(beyond, 0)


@once
def device_syncs(case: Case) -> Array:
    """All those of a thread that does much of its waiting for others. They are one line of its code."""
    syncs, beyond = _waits_for_others(case)
    thread = case.program.thread[syncs]
    for_others, in_all = np.bincount(thread, beyond), np.bincount(thread, case.graph.waiting[syncs])
    mask = np.zeros(len(case.calls), bool)
    mask[syncs] = (4 * for_others > in_all)[thread]
    return mask


def detect(case: Case) -> Problem | None:
    syncs, beyond = _waits_for_others(case)
    if not beyond.any():
        return None
    own, ends = _own_work(case, syncs), case.graph.nodes.call_end(syncs)
    own = np.where(take(case.graph.time, own) <= case.graph.time[ends], own, NULL)

    def edit(plan: Plan) -> None:
        waits = plan.into(ends) & plan.of_kind(Edge.WAIT)
        still_waits = np.isin(ends, plan.edges.target[waits & plan.alive])
        plan.drop(waits)
        plan.add(np.where(still_waits, own, NULL), ends, Edge.WAIT, plan.overheads(syncs))

    held = syncs[beyond > 0]
    return Problem(
        title=f"Device-wide syncs wait for other streams' work ({case.often(len(held), 'sync')})",
        evidence=f"Each waits {duration(beyond[beyond > 0].mean())} on average after its caller's stream is done.",
        advice=_ADVICE,
        assumption="the caller needs only what it queued in its own stream",
        calls=held,
        worst=int(syncs[np.argmax(beyond)]),
        edit=edit,
        is_plausible=bool(device_syncs(case).any()),
    )
