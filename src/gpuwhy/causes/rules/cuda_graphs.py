"""Order within a launch of a CUDA graph, and between launches of one graph."""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.ordering import Operations
from gpuwhy.columns.arrays import Array, find, group_ids, last_at_or_before, mask_of, previous_in_group, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.graph_edges import GraphEdges


def graph_edges(program: Program, nodes: Nodes, operations: Operations) -> tuple[list[Edges], Array]:
    """The edges, and which activities wait for another node and so not for the launch call."""
    members = np.flatnonzero(program.in_graph)
    if not len(members) and not program.has_role(Role.GRAPH_LAUNCH).any():
        return [], program.in_graph
    before, after, complete = _recorded_dependencies(program, members)
    guessed_before, guessed_after = _inferred_dependencies(program, members, ~complete)
    inferred = np.arange(len(before) + len(guessed_before)) >= len(before)
    before, after = np.concatenate([before, guessed_before]), np.concatenate([after, guessed_after])

    follows, leads = mask_of(after, len(program.activities)), mask_of(before, len(program.activities))
    roots, leaves = members[~follows[members]], members[~leads[members]]
    operation = operations.of_calls(len(program.calls))
    return [
        link(nodes.activity_end(before), nodes.activity_start(after), Edge.GRAPH, inferred),
        link(operations.first[operation[program.launcher[roots]]], nodes.activity_start(roots), Edge.STREAM),
        link(nodes.activity_end(leaves), operations.last[operation[program.launcher[leaves]]], Edge.STREAM),
        _launch_to_launch(program, operations),
    ], follows


def _recorded_dependencies(program: Program, members: Array) -> tuple[Array, Array, Array]:
    """Pairs of activities, and per member whether those are all that it waits for."""
    known, activities = program.trace[GraphEdges], program.activities
    node, process = activities.graph_node[members], activities.process[members]
    ids = group_ids(np.concatenate([known.process, process]), np.concatenate([known.after, node]))
    order = np.argsort(ids[: len(known)], kind="stable")
    low, high = (np.searchsorted(ids[: len(known)][order], ids[len(known) :], side) for side in ("left", "right"))
    count = high - low
    member = np.repeat(np.arange(len(members)), count)
    edge = order[np.arange(len(member)) - np.repeat(np.cumsum(count) - count - low, count)]
    launch = program.launcher[members]
    source = find((launch, node), (launch[member], known.before[edge]))
    # A node that runs nothing, such as an empty one, has no activity to stand for it.
    found = (source != NULL) & (source < member)
    in_known_graph = (count > 0) | (find((known.process, known.before), (process, node)) != NULL)
    return members[source[found]], members[member[found]], in_known_graph & ~mask_of(member[~found], len(members))


def _inferred_dependencies(program: Program, members: Array, wanted: Array) -> tuple[Array, Array]:
    """A node follows the one before it in its stream, and one that ended elsewhere just before it started."""
    launch, start, end = program.launcher[members], program.activities.start[members], program.activities.end[members]
    in_stream = previous_in_group(group_ids(launch, program.stream[members]))
    just_ended = last_at_or_before(launch, end, launch, start)
    ended = take(end, just_ended)
    elsewhere = (just_ended < np.arange(len(members))) & (ended > take(end, in_stream))
    elsewhere &= (start - ended <= LATENCY_LIMIT_NS) | (in_stream == NULL)
    first, second = wanted & (in_stream != NULL), wanted & elsewhere
    before = members[np.concatenate([in_stream[first], just_ended[second]])]
    return before, np.concatenate([members[first], members[second]])


def _launch_to_launch(program: Program, operations: Operations) -> Edges:
    launches = operations.rows(take(program.role, operations.call) == Role.GRAPH_LAUNCH)
    launches = launches.rows(np.argsort(launches.issue, kind="stable"))
    graph = program.activities.graph[program.own_activity[launches.call]]
    previous = previous_in_group(group_ids(program.calls.process[launches.call], graph))
    moved = (graph != NULL) & (take(launches.stream, previous) != launches.stream)
    return link(take(launches.last, previous)[moved], launches.first[moved], Edge.GRAPH)
