"""The sentences about an API call, which the terminal and the page share.

They take figures that are already spelled, so that the page can pass a slot in place of each.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpuwhy.answers.explain.launch_speed import SlowLaunch
from gpuwhy.columns.types import Integers
from gpuwhy.support.units import duration, listed

# Waiting that no activity accounts for gets a row above this share of the calls' time.
NOTABLE_UNNAMED_WAIT = 0.005
# The host code before a call is shown from this share of the call's time, and a function from this share of that code.
NOTABLE_HOST_CODE = 0.1
# A transfer and the time for which its call was blocked on it count as the same within this share.
_SAME_TRANSFER = 0.001

POOL_RELEASE = "At a sync, a pool gives back what it holds beyond its release threshold, which starts at 0."
EARLIER_WORK = "earlier work"

_WHY_IT_WAITS = {
    "blocking_copy": "A plain copy first waits for the work queued before it.",
    "pageable_copy": "An async copy of pageable memory still waits for the work queued before it.",
    "device_sync": "It waits for every stream of the device.",
    "stream_sync": "It waits for the work queued in its stream.",
    "event_sync": "It waits for the work queued before its event was recorded.",
    "polling": "These queries poll until the work is done.",
    "free": "Freeing memory first waits for the whole device.",
    "teardown": "Unloading or destroying first waits for the whole device.",
    "pinned_memset": "A plain memset of pinned memory returns only when it is done, behind the work queued before it.",
    "undocumented": "It waited for the work queued before it, which CUDA allows any call to do.",
    "queue_full": "The launch queue was full, so it waited for the GPU to make room.",
    "tracer": "The tracer held it while the GPU finished the work queued before it.",
}
_TRANSFER_LABELS = {
    -1: "part of its own transfer",
    0: "its own transfer",
    1: "its own transfers and the gaps between them",
}


@dataclass(frozen=True, kw_only=True)
class Quote:
    """These figures describe a call. What it launched took `gpu_time`, and is called `work` if it has one name."""

    own_cost: str
    gpu_time: str | None
    work: str | None
    is_copy: bool
    wait: str | None
    awaited: str
    has_transfer: bool
    returns_early: bool
    is_repeated: bool = False


def why_it_waits(reason: str, is_inferred: bool) -> str:
    return _WHY_IT_WAITS[reason] + (" (Inferred from the timestamps.)" if is_inferred else "")


def waiting_for(name: str) -> str:
    return f"waiting for {name}"


def unnamed_wait(has_named_waits: bool) -> str:
    return "waiting between those" if has_named_waits else "waiting for other threads"


def transfer_fit(transfer_ns: ArrayLike, gpu_ns: ArrayLike) -> Integers:
    """Return -1 where a call was blocked for less time than its copies took, 1 where for more, and otherwise 0."""
    excess = np.subtract(transfer_ns, gpu_ns)
    differs = np.greater(transfer_ns, 0) & (np.abs(excess) > np.multiply(_SAME_TRANSFER, gpu_ns))
    fit: Integers = np.sign(excess) * differs
    return fit


def own_part_labels(fit: int, is_sync: bool) -> tuple[str, ...]:
    """Name the parts of a call's own time: transfer, start-up, tracing, pool, unexplained, and the rest."""
    pool = "giving a pool's memory back" if is_sync else "mapping a pool's memory again"
    return _TRANSFER_LABELS[fit], "start-up", "the tracer's stalls", pool, "unexplained", "overhead"


def what_to_quote(quote: Quote) -> str:
    """Say which figures describe the call, and whether they may be added."""
    verb = "Each time, quote" if quote.is_repeated else "Quote"
    sentences = [f"{verb} {listed(list(_figures(quote)))}."]
    if quote.gpu_time and not quote.work:
        sentences.append(f"What it launched took {quote.gpu_time} on the GPU in all.")
    if quote.returns_early:
        sentences.append("The call returns before the transfer ends.")
    if quote.wait or quote.has_transfer:
        sentences.append("The call's time includes GPU time, so never add the two.")
    elif quote.gpu_time:
        sentences.append("The call does not wait for that work.")
    return " ".join(sentences)


def _figures(quote: Quote) -> Iterator[str]:
    # The average of different kernels would be no kernel's time.
    if quote.work:
        yield f"{quote.gpu_time} as " + ("the transfer" if quote.is_copy else f"the GPU time of {quote.work}")
    if quote.wait:
        yield f"{quote.wait} as the wait for {quote.awaited}"
    yield f"{quote.own_cost} as {'a typical' if quote.is_repeated else 'the'} call's own cost"


def host_code_before(time: str, is_repeated: bool = False) -> str:
    return f"{'Before each, on average,' if is_repeated else 'Before it,'} {time} of host code"


def slow_launch(slow: SlowLaunch) -> str:
    """Say that a launch is slow, and why. For one of a slow group, its `verdict` says the rest."""
    if group := slow.group:
        verdict = "is slow. It is" if slow.is_slower else "was not slow itself, but is"
        return (
            f"This launch {verdict} one of {group.count:,} after {group.after}, which typically take "
            f"{duration(group.typical_ns)}, against {duration(group.usual_ns)} with nothing before."
        )
    usual = "" if slow.usual_ns is None else f": a typical one takes {duration(slow.usual_ns)}"
    if slow.cause == "cold_start":
        return f"This launch is slow{usual}. It is a cold start, which is paid only once."
    if slow.cause == "tracer":
        return f"This launch is slow{usual}. The tracer stalled it, which does not happen in an untraced run."
    why = f"It comes after {slow.after}, which may be why." if slow.after else "The trace does not show why."
    return f"This launch is slow{usual}. {why}"
