"""Why an API call took as long as it did."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.answers.common import CallSite, NamedTime, sources_of, times_by_name
from gpuwhy.answers.explain.activity import ActivityExplanation
from gpuwhy.answers.result import Result
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.lookup import event_id
from gpuwhy.causes.path import walk_back
from gpuwhy.columns.arrays import Array, group_ids, mask_of, max_by, median, order_by, sum_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Context
from gpuwhy.findings.launch_groups import describe_suspects, group_launches, remaining_suspects, verdict_on
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.names import plain_function
from gpuwhy.platforms.roles import QUERIES, SYNCS, Role


@dataclass(frozen=True)
class LaunchGroup:
    """These launches come after the same things. `usual_ns` is what they take with nothing before them."""

    after: str
    count: int
    typical_ns: int
    usual_ns: int
    is_slow: bool


@dataclass(frozen=True)
class CallExplanation(Result):
    """total = waiting + own, and own = transfer + overhead. `gpu_ns` is the time of the calls' own activities."""

    subject: Literal["call"]
    name: str
    calls: int
    waiting_calls: int
    total_ns: int
    waiting_ns: int
    own_ns: int
    transfer_ns: int
    overhead_ns: int
    startup_ns: int
    tracing_ns: int
    unexplained_ns: int
    typical_overhead_ns: int
    gpu_ns: int
    gpu_work: tuple[NamedTime, ...]
    waited_for: tuple[NamedTime, ...]
    wait_reason: str | None
    inferred: bool
    launch_groups: tuple[LaunchGroup, ...]
    launch_verdict: str | None
    sources: tuple[CallSite, ...]
    longest: str
    launched: ActivityExplanation | None


_REASONS = {
    Role.COPY: "blocking_copy",
    Role.ASYNC_COPY: "pageable_copy",
    Role.DEVICE_SYNC: "device_sync",
    Role.STREAM_SYNC: "stream_sync",
    Role.EVENT_SYNC: "event_sync",
    Role.STREAM_QUERY: "polling",
    Role.EVENT_QUERY: "polling",
    Role.FREE: "free",
    Role.TEARDOWN: "teardown",
}
WAIT_REASONS = (*dict.fromkeys(_REASONS.values()), "queue_full")


def _wait_of(graph: Graph, rows: Array) -> Array:
    """A polling loop's queries share the wait of its last."""
    return np.where(graph.poll_ended_by[rows] == NULL, rows, graph.poll_ended_by[rows])


def wait_reasons(graph: Graph, rows: Array) -> Array:
    """Per call: an index into WAIT_REASONS, or NULL if it did not wait."""
    by_role = np.array([WAIT_REASONS.index(_REASONS[role]) if role in _REASONS else NULL for role in Role])
    is_queue = graph.timeline.via[graph.nodes.call_end(_wait_of(graph, rows))] == Edge.QUEUE
    reason = np.where(is_queue, WAIT_REASONS.index("queue_full"), by_role[graph.program.role[rows]])
    return np.where(graph.waiting[rows] > 0, reason, NULL)


def waits_by_name(graph: Graph, rows: Array) -> tuple[Array, Array, Array]:
    """A call, a name and the time that it waited for that, by call and longest first. Each wait is followed back.

    Only part of a polling loop is spent inside its queries, and that is given to its last.
    """
    calls, rows = graph.program.calls, rows[graph.waiting[rows] > 0]
    waits, member = np.unique(_wait_of(graph, rows), return_inverse=True)
    start = calls.start[rows[np.unique(member, return_index=True)[1]]]
    end = max_by(member, calls.start[rows] + graph.waiting[rows], len(waits), 0)
    path = walk_back(graph, graph.timeline, graph.released_by[waits], start, end)
    inside = sum_by(member, graph.waiting[rows], len(waits)) / (end - start)
    named = path.activity != NULL
    walk, name = path.walk[named], graph.program.activities.name[path.activity[named]]
    _, examples, pair = np.unique(group_ids(walk, name), return_index=True, return_inverse=True)
    time = sum_by(pair, np.round(path.length[named] * inside[walk]).astype(np.int64), len(examples))
    order = order_by(walk[examples], -time)
    return waits[walk[examples[order]]], name[examples[order]], time[order]


def explain_calls(context: Context, rows: Array, launched: ActivityExplanation | None = None) -> CallExplanation:
    graph = context.graph
    program = context.program
    length, overhead = program.calls.duration[rows], graph.overhead[rows]
    longest = int(rows[np.argmax(length)])
    waited = rows[graph.waiting[rows] > 0]
    waits = _wait_of(graph, waited)
    reason = int(wait_reasons(graph, rows[[np.argmax(graph.waiting[rows])]])[0])
    own_work = program.activities.rows(take(mask_of(rows, len(program.calls)), program.launcher, False))
    startup, tracing = graph.startup[rows], graph.tracing_within[rows]
    beyond_latency = np.maximum(overhead - startup - tracing - LATENCY_LIMIT_NS, 0)
    groups = group_launches(context, mask_of(rows, len(program.calls)))
    return CallExplanation(
        subject="call",
        name=plain_function(program.strings[program.calls.name[longest]]),
        calls=len(rows),
        waiting_calls=len(np.unique(waits)),
        total_ns=int(length.sum()),
        waiting_ns=int(graph.waiting[rows].sum()),
        own_ns=int((length - graph.waiting[rows]).sum()),
        transfer_ns=int(graph.transferring[rows].sum()),
        overhead_ns=int(overhead.sum()),
        startup_ns=int(startup.sum()),
        tracing_ns=int(tracing.sum()),
        unexplained_ns=int(beyond_latency[program.has_role(*SYNCS, *QUERIES)[rows]].sum()),
        typical_overhead_ns=median(overhead[startup == 0], median(overhead)),
        gpu_ns=int(own_work.duration.sum()),
        gpu_work=times_by_name(program, own_work.name, own_work.duration),
        waited_for=times_by_name(program, *waits_by_name(graph, waited)[1:]),
        wait_reason=None if reason == NULL else WAIT_REASONS[reason],
        inferred=bool(graph.inferred[graph.nodes.call_end(waits)].any()),
        launch_groups=tuple(
            LaunchGroup(describe_suspects(one.after), len(one.launches), one.typical_ns, one.usual_ns, one.is_slow)
            for one in groups
        ),
        launch_verdict=verdict_on(remaining_suspects(groups)) if groups and groups[0].is_slow else None,
        sources=sources_of(program, rows),
        longest=event_id(program, longest),
        launched=launched,
    )
