"""Every call, activity and range with its explanation, as columns, for views that show them all at once."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.explain.activity import holds, unexplained_delay
from gpuwhy.answers.explain.call import wait_reasons, waits_by_name
from gpuwhy.causes.categories import Category
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.rules.hardware import device_shares
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import Array, sum_by, translated
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Context
from gpuwhy.findings.launch_groups import slow_launches
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import QUERIES, SYNCS
from gpuwhy.trace.tables.ranges import RangeKind

EVENT_KINDS = (
    "kernel",
    "communication",
    "copy",
    "memset",
    "host_function",
    "call",
    "annotation",
    "operator",
    "python_frame",
)
LAUNCHES = ("none", "usual", "cold", "slow")
_CALL = EVENT_KINDS.index("call")
_OF_CATEGORY = {
    category: EVENT_KINDS.index(name) for category in Category if (name := category.name.lower()) in EVENT_KINDS
}
_OF_RANGE = {kind: EVENT_KINDS.index(name) for kind in RangeKind if (name := kind.name.lower()) in EVENT_KINDS}
ON_THE_GPU = tuple(map(EVENT_KINDS.index, ("kernel", "communication", "copy", "memset")))
IN_A_STREAM = (*ON_THE_GPU, EVENT_KINDS.index("host_function"))


@dataclass(frozen=True)
class Events:
    """Calls come first, then activities, then ranges. A column is 0 or NULL for the events that it is not about.

    `cause` is the event that held one up, and `partner` an activity's launch or a call's last activity.
    `waited_for` lists, by call and longest first, a name and the time spent waiting for it.
    """

    columns: dict[str, Array]
    waited_for: tuple[Array, Array, Array]


def events_of(context: Context) -> Events:
    graph, program = context.graph, context.program
    parts = [_calls(context), _activities(context.scope), _ranges(graph)]
    sizes = [len(part["start"]) for part in parts]
    columns = {
        name: np.concatenate(
            [
                part.get(name, np.full(size, NULL if name in _IDS else 0))
                for part, size in zip(parts, sizes, strict=True)
            ]
        ).astype(np.int64)
        for name in dict.fromkeys(name for part in parts for name in part)
    }
    return Events(columns, waits_by_name(graph, np.arange(len(program.calls))))


_IDS = ("cause", "partner", "correlation", "source", "why", "bytes")


def _event_of(graph: Graph, nodes: Array) -> Array:
    activity = graph.nodes.activity_of(nodes)
    return np.where(activity == NULL, graph.nodes.call_of(nodes), activity + graph.nodes.calls)


def _calls(context: Context) -> dict[str, Array]:
    graph, program, nodes, path = context.graph, context.program, context.graph.nodes, context.scope.recorded_path
    calls, everyone = program.calls, np.arange(len(program.calls))
    wait = np.where(graph.poll_ended_by == NULL, everyone, graph.poll_ended_by)
    released = graph.released_by[wait]
    at_marker = released >= nodes.first_marker
    released[at_marker] = graph.through_markers(released[at_marker])[0]
    before = np.where(graph.waiting > 0, released, graph.timeline.previous[nodes.call_starts])

    tracing = graph.tracing_within
    beyond_latency = np.maximum(graph.overhead - graph.startup - tracing - LATENCY_LIMIT_NS, 0)
    on_path = (nodes.call_of(path.node) != NULL) & (path.category != Category.HOST_CODE)
    launch = np.select([~program.is_launch, graph.startup > 0, slow_launches(context)], [0, 2, 3], 1)
    return {
        "start": calls.start,
        "length": calls.duration,
        "name": calls.name,
        "kind": np.full(len(calls), _CALL),
        "correlation": calls.correlation,
        "source": calls.source,
        "cause": _event_of(graph, before),
        "partner": np.where(program.own_activity == NULL, NULL, program.own_activity + len(calls)),
        "why": wait_reasons(graph, everyone),
        "inferred": graph.inferred[nodes.call_end(wait)] & (graph.waiting > 0),
        "critical": sum_by(nodes.call_of(path.node[on_path]), path.length[on_path], len(calls)),
        "waiting": graph.waiting,
        "transfer": graph.transferring,
        "startup": graph.startup,
        "tracing": tracing,
        "unexplained": beyond_latency * program.has_role(*SYNCS, *QUERIES),
        "launch": launch,
    }


def _activities(scope: Scope) -> dict[str, Array]:
    graph, program, path = scope.graph, scope.graph.program, scope.recorded_path
    work, everyone, on_path = program.activities, np.arange(len(program.activities)), path.activity != NULL
    why, behind, inferred = holds(graph, everyone)
    return {
        "start": work.start,
        "length": work.duration,
        "name": work.name,
        "kind": translated(program.activity_category, _OF_CATEGORY),
        "cause": np.where(behind == NULL, program.launcher, behind + len(program.calls)),
        "partner": program.launcher,
        "why": why,
        "inferred": inferred,
        "critical": sum_by(path.activity[on_path], path.length[on_path], len(work)),
        "unexplained": unexplained_delay(graph, everyone, why),
        "bytes": work.bytes,
        "fills": np.ceil(1000 * device_shares(program)),
    }


def _ranges(graph: Graph) -> dict[str, Array]:
    ranges = graph.program.trace.ranges
    kind = translated(ranges.kind, _OF_RANGE, EVENT_KINDS.index("annotation"))
    return {"start": ranges.start, "length": ranges.duration, "name": ranges.name, "kind": kind}
