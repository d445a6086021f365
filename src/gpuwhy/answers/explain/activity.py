"""Why a kernel or copy took as long as it did, and started when it did."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.answers.common import CallSite, NamedTime, sources_of, times_by_name
from gpuwhy.answers.result import Result
from gpuwhy.answers.scan.async_copy import ScannedKernel, described, recorded_code
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.lookup import event_id
from gpuwhy.causes.rules.hardware import device_shares
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import Array, mask_of, median, take
from gpuwhy.columns.table import label_name
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.trace.tables.activities import ActivityKind, Memory

CAUSES = (
    "host",
    "stream",
    "event",
    "default_stream",
    "host_function",
    "graph",
    "copy_engine",
    "multiprocessors",
    "unknown",
)


@dataclass(frozen=True)
class Hold:
    """The activities that one cause held back. `ns` runs from their launch calls' starts to their own."""

    cause: str
    count: int
    ns: int
    behind: str | None
    inferred: bool
    unexplained_ns: int


@dataclass(frozen=True)
class ActivityExplanation(Result):
    """Of `total_ns`, the GPU's own time, `critical_ns` is on the critical path."""

    subject: Literal["activity"]
    name: str
    kind: str
    matched: tuple[NamedTime, ...]
    count: int
    total_ns: int
    median_ns: int
    min_ns: int
    max_ns: int
    critical_ns: int
    wall_ns: int
    inferred: bool
    streams: tuple[int, ...]
    bytes: int | None
    pageable: bool
    device_share: float | None
    held_by: tuple[Hold, ...]
    sources: tuple[CallSite, ...]
    most_delayed: str | None
    code: tuple[ScannedKernel, ...]


def holds(graph: Graph, rows: Array) -> tuple[Array, Array, Array]:
    """Per activity: the name of what held its start back, the activity that it was behind, and if that is inferred."""
    kinds = graph.program.activities.kind
    origin, via, inferred = graph.through_markers(graph.nodes.activity_start(rows))
    behind = graph.nodes.activity_of(origin)
    hardware = via == Edge.HARDWARE
    cases = {
        "unknown": (via == Edge.UNKNOWN) | (origin == NULL),
        "host": behind == NULL,
        "multiprocessors": hardware & (kinds[rows] == ActivityKind.KERNEL),
        "copy_engine": hardware,
        "host_function": take(kinds, behind) == ActivityKind.HOST_FUNCTION,
        "event": via == Edge.EVENT,
        "default_stream": via == Edge.DEFAULT_STREAM,
        "graph": via == Edge.GRAPH,
    }
    cause = np.select(list(cases.values()), [CAUSES.index(name) for name in cases], CAUSES.index("stream"))
    return cause, behind, inferred | (behind >= len(graph.program.trace.activities))


def unexplained_delay(graph: Graph, rows: Array, cause: Array) -> Array:
    """Per activity: how much later it started than its cause accounts for."""
    program = graph.program
    since = take(graph.time, graph.timeline.previous[graph.nodes.activity_start(rows)], 0)
    has_no_measure = take(graph.blocks_on_copy, program.launcher[rows], False)
    has_no_measure = has_no_measure | np.isin(cause, (CAUSES.index("host_function"), CAUSES.index("unknown")))
    has_no_measure |= program.activities.kind[rows] == ActivityKind.HOST_FUNCTION
    return np.where(has_no_measure, 0, np.maximum(program.activities.start[rows] - since - LATENCY_LIMIT_NS, 0))


def _held_by(graph: Graph, rows: Array, delay: Array) -> tuple[Hold, ...]:
    program = graph.program
    cause, behind, inferred = holds(graph, rows)
    unexplained = unexplained_delay(graph, rows, cause)
    found = []
    for index in np.unique(cause):
        these = cause == index
        names = program.activities.name[behind[these & (behind != NULL)]]
        found.append(
            Hold(
                cause=CAUSES[index],
                count=int(these.sum()),
                ns=int(delay[these].sum()),
                behind=program.strings[np.bincount(names).argmax()] if len(names) else None,
                inferred=bool(inferred[these].any()),
                unexplained_ns=int(unexplained[these].sum()),
            )
        )
    return tuple(sorted(found, key=lambda hold: (-hold.count, -hold.ns)))


def explain_activities(scope: Scope, rows: Array) -> ActivityExplanation:
    graph, program = scope.graph, scope.graph.program
    these, launcher, path = program.activities.rows(rows), program.launcher[rows], scope.pooled_path
    delay = np.where(launcher == NULL, 0, np.maximum(these.start - take(program.calls.start, launcher), 0))
    longest = int(np.argmax(these.duration))
    matched = times_by_name(program, these.name, these.duration)
    share, latest = float(np.median(device_shares(program)[rows])), int(launcher[np.argmax(delay)])
    mangled = {program.strings[name] for name in np.unique(these.mangled) if name != NULL}
    return ActivityExplanation(
        subject="activity",
        name=matched[0].name if matched else program.strings[these.name[0]],
        kind=label_name(ActivityKind, these.kind[longest]),
        matched=matched,
        count=len(rows),
        total_ns=int(these.duration.sum()),
        median_ns=median(these.duration),
        min_ns=int(these.duration.min()),
        max_ns=int(these.duration.max()),
        critical_ns=int(path.length[take(mask_of(rows, graph.nodes.activities), path.activity, False)].sum()),
        wall_ns=scope.wall_ns,
        inferred=bool(rows.max() >= len(program.trace.activities)),
        streams=tuple(np.unique(these.stream).tolist()),
        bytes=int(these.bytes.sum()) if these.bytes.min() >= 0 else None,
        pageable=bool(program.host_memory[rows[longest]] == Memory.PAGEABLE),
        device_share=share or None,
        held_by=_held_by(graph, rows, delay),
        sources=sources_of(program, program.launcher[rows]),
        most_delayed=None if latest == NULL else event_id(program, latest),
        code=tuple(described([kernel for kernel in recorded_code(program.trace) if kernel.mangled in mangled])),
    )
