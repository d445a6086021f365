"""Following binding edges back in time, and what the time along them went to."""

from dataclasses import dataclass

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.categories import ACTIVITY_CATEGORIES, Category
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.columns.arrays import Array, null_where, sum_by, take, translated
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.latencies import LATE_NS, LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import QUERIES, SYNCS
from gpuwhy.trace.tables.activities import ActivityKind

_BEFORE_A_CYCLE = -2  # in place of a node, where contradictory timestamps end a path early
# A pooled path merges the stretches of these categories, which belong to no activity.
_POOLED = {category: category for category in Category if category not in ACTIVITY_CATEGORIES}


@dataclass(frozen=True)
class CausalPath:
    """Stretches of time, each leading up to a node. After a path's last node, the node is NULL."""

    walk: Array  # which of the paths asked for
    node: Array
    length: Array
    category: Array
    activity: Array  # the activity that the stretch counts towards, or NULL


def walk_back(
    graph: Graph, timeline: Timeline, last: Array, start: Array, end: Array, pooled: bool = False
) -> CausalPath:
    """One path for each span of time, from the node that happened last in it. Its stretches add up to the span.

    A pooled path is far shorter, and has the same totals by category and activity, but its nodes mean nothing.
    """
    previous, plain = timeline.previous.astype(ROW, copy=False), _plain_categories(graph, timeline)
    pool = translated(plain, _POOLED) if pooled else plain[:0]
    walk, node, length = _core.walk_back(previous, timeline.time, pool, last.astype(ROW), start, end)
    category = np.array(take(plain, node))
    ended = node - ROW(graph.nodes.activity_ends.start)
    activity = np.array(null_where(ended.view(np.uint32) >= graph.nodes.activities, ended))
    rows = np.flatnonzero(category == NULL)
    closer = _classified(graph, timeline, walk[rows], node[rows], length[rows])
    length[rows], category[rows], activity[rows] = (
        c[: len(rows)] for c in (closer.length, closer.category, closer.activity)
    )
    columns = zip((walk, node, length, category, activity), vars(closer).values(), strict=True)
    return CausalPath(*(np.concatenate([ours, more[len(rows) :]], dtype=ours.dtype) for ours, more in columns))


def _plain_categories(graph: Graph, timeline: Timeline) -> Array:
    """Per node: that of the whole stretch before it, as for nearly all. NULL for those that need looking into."""
    program, nodes, via = graph.program, graph.nodes, timeline.via
    category = np.full(nodes.count, NULL, np.int8)

    def settle(these: slice, is_plain: Array, categories: Array | Category) -> None:
        category[these] = categories
        category[these] = null_where(~is_plain, category[these])

    settle(nodes.call_starts, graph.tracing_before == 0, Category.HOST_CODE)
    is_own = (via[nodes.call_ends] == Edge.CALL) & ~program.has_role(*SYNCS, *QUERIES)
    settle(nodes.call_ends, is_own & (graph.tracing_within == 0) & (graph.startup == 0), Category.API)
    starts = nodes.activity_starts
    is_prompt = timeline.time[starts] - take(timeline.time, timeline.previous[starts]) <= LATE_NS
    is_prompt &= (via[starts] != Edge.UNKNOWN) & (via[starts] != NULL)
    if (is_host_function := program.activities.kind == ActivityKind.HOST_FUNCTION).any():
        source = timeline.previous[starts]
        is_prompt &= ~is_host_function & (source < nodes.first_marker)
        is_prompt &= ~take(is_host_function, nodes.activity_of(source), False)
    settle(starts, is_prompt & ~take(graph.blocks_on_copy, program.launcher, False), Category.LATENCY)
    settle(nodes.activity_ends, via[nodes.activity_ends] == Edge.RUN, program.activity_category)
    return category


def _classified(graph: Graph, timeline: Timeline, walk: Array, node: Array, length: Array) -> CausalPath:
    """These stretches in their order, and then the parts that are split off them."""
    program, nodes = graph.program, graph.nodes
    via, source = take(timeline.via, node), take(timeline.previous, node)
    call, activity = nodes.call_of(node), nodes.activity_of(node)
    starts_activity = (activity != NULL) & (via != Edge.RUN)

    # A host function's cost is mostly the stream's stopping for it and starting again.
    is_host_function = program.activities.kind == ActivityKind.HOST_FUNCTION
    if is_host_function.any():
        origin = source.copy()
        origin[source >= nodes.first_marker] = graph.through_markers(source[source >= nodes.first_marker])[0]
        resumes = take(is_host_function, nodes.activity_of(origin), False) & (via != Edge.LAUNCH)
        activity = np.where(resumes, nodes.activity_of(origin), activity)
    activity = np.where((via == Edge.RUN) | take(is_host_function, activity, False), activity, NULL)

    only_waits = take(program.has_role(*SYNCS, *QUERIES), call, False) | (via == Edge.QUEUE)
    staging = starts_activity & take(graph.blocks_on_copy, take(program.launcher, nodes.activity_of(node)), False)
    staging &= timeline.time[node] <= timeline.time[nodes.call_end(take(program.launcher, nodes.activity_of(node)))]
    follows_page_fault = (via == Edge.UNKNOWN) & (take(program.stream, nodes.activity_of(node), 0) == NULL)
    cases = {
        Category.HOST_CODE: (node < nodes.calls) & (node != _BEFORE_A_CYCLE)
        | (node == nodes.origin)
        | follows_page_fault,
        Category.API: (call != NULL) & ((via == Edge.CALL) | ~only_waits) | staging,
        Category.UNEXPLAINED: (via == Edge.UNKNOWN) | (via == NULL),
    }
    category = np.select(list(cases.values()), [np.int8(case) for case in cases], np.int8(Category.LATENCY))
    category = np.where(activity == NULL, category, take(program.activity_category, activity))
    return _split(graph, timeline, CausalPath(walk, node, length, category, activity), only_waits)


def _split(graph: Graph, timeline: Timeline, path: CausalPath, only_waits: Array) -> CausalPath:
    """Takes start-up, tracing and what is too long for latency out of the stretches that hold them."""
    nodes, left = graph.nodes, path.length.copy()
    staged_by = take(graph.program.launcher, nodes.activity_of(path.node))
    call = np.where(path.category == Category.API, np.maximum(nodes.call_of(path.node), staged_by), NULL)
    following = np.where(path.node < nodes.calls, path.node, NULL)
    is_bounded = (path.category == Category.LATENCY) | only_waits & (path.category == Category.API)
    is_recorded = timeline is graph.timeline  # a replay has no tracer
    # Without its launch, a gap before an activity could as well be the host's.
    has_no_launch = (nodes.activity_of(path.node) != NULL) & (staged_by == NULL)
    most_latency = np.where(has_no_launch, np.int32(LATE_NS), np.int32(LATENCY_LIMIT_NS))
    parts = [path]
    for category in (Category.TRACING, Category.STARTUP, Category.UNEXPLAINED):
        if category == Category.UNEXPLAINED:
            amount = np.where(is_bounded, np.maximum(left - most_latency, 0), 0)
        elif category == Category.TRACING:
            stalled = take(graph.tracing_before, following, 0) + take(graph.tracing_within, call, 0)
            amount = np.minimum(stalled * is_recorded, left)
        else:
            amount = np.minimum(take(graph.startup, call, 0), left)
        left -= amount
        rows = np.flatnonzero(amount)
        parts.append(
            CausalPath(
                path.walk[rows],
                path.node[rows],
                amount[rows],
                np.full(len(rows), category, np.int8),
                path.activity[rows],
            )
        )
    parts[0] = CausalPath(path.walk, path.node, left, path.category, path.activity)
    return CausalPath(
        *(np.concatenate(columns) for columns in zip(*(vars(part).values() for part in parts), strict=True))
    )


def by_category(path: CausalPath) -> dict[str, int]:
    totals = sum_by(path.category, path.length, len(Category))
    return {category.name.lower(): int(totals[category]) for category in Category}
