"""The legacy default stream makes the other streams take turns."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.trace.tables.activities import Direction

_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Create the streams non-blocking, or give the default stream's work a stream of its own.",
        "cudaStreamCreate(&stream);",
        "cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);",
    ),
    "cupy": Advice(
        "Create the streams non-blocking.",
        "stream = cupy.cuda.Stream()",
        "stream = cupy.cuda.Stream(non_blocking=True)",
    ),
}


def detect(context: Context) -> Problem | None:
    graph, program = context.graph, context.program
    if not (graph.timeline.via == Edge.DEFAULT_STREAM).any():
        return None
    activities = np.flatnonzero(context.scope.activities & (program.launcher != NULL))
    origin, via, _ = graph.through_markers(graph.nodes.activity_start(activities))
    held, behind = activities[via == Edge.DEFAULT_STREAM], graph.nodes.activity_of(origin[via == Edge.DEFAULT_STREAM])
    if not len(held):
        return None
    calls, direction = program.launcher[held], program.activities.direction
    return Problem(
        title="The default stream makes the other streams take turns",
        evidence=f"{context.often(len(held), 'activity', 'activities')} waited only because the legacy default stream "
        "orders itself against blocking streams.",
        advice=_ADVICE,
        assumption="no result passes between the default stream and the others without an event",
        calls=calls,
        worst=int(calls[np.argmax(program.activities.start[held] - program.calls.end[calls])]),
        edit=lambda plan: plan.drop(plan.of_kind(Edge.DEFAULT_STREAM)),
        # Work that waits for an upload is most likely waiting for its own input.
        is_plausible=bool((take(direction, behind) != Direction.UPLOAD).any()),
    )
