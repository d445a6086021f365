"""Launches that blocked on a full queue."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.findings.context import Advice, Context, Problem
from gpuwhy.support.units import counted, duration

_ADVICE = Advice(
    "The host is far ahead of the GPU, which is harmless unless it has other work to do. Then enlarge the queue.",
    "./program",
    "CUDA_SCALE_LAUNCH_QUEUES=4x ./program",
)


def detect(context: Context) -> Problem | None:
    graph = context.graph
    calls = np.flatnonzero(context.calls & (graph.timeline.via[graph.nodes.call_ends] == Edge.QUEUE))
    if not len(calls):
        return None
    return Problem(
        title="The launch queue was full",
        evidence=f"{counted(len(calls), 'launch', 'launches')} waited {duration(graph.waiting[calls].sum())} for room. "
        "That time is the GPU's, not launch overhead.",
        advice={"cuda": _ADVICE},
        assumption="the GPU is the limit meanwhile",
        calls=calls,
        worst=context.longest(calls),
        edit=None,
    )
