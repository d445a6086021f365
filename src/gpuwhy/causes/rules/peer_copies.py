"""Copies between two GPUs.

Where they cannot reach each other's memory, such a copy has two legs: a download from one, and an upload to the other.
"""

from typing import NamedTuple

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.ordering import Barriers, Operations, between_barriers, into_barriers, out_of_barriers
from gpuwhy.columns.arrays import (
    distinct,
    find,
    first_at_or_after,
    group_ids,
    is_among,
    last_at_or_before,
    last_of_largest,
    mask_of,
    max_by,
    min_by,
    take,
)
from gpuwhy.columns.types import NULL, Ids, Rows
from gpuwhy.platforms.latencies import CLOCK_SKEW_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.activities import ActivityKind, Direction
from gpuwhy.trace.tables.streams import StreamKind


class _PeerCopies(NamedTuple):
    """These are the calls that copied between GPUs, and the activities that they did it with."""

    call: Rows
    first: Rows  # Each call's first activity started at this node.
    last: Rows  # Each call's last activity ended at this node.
    activity: Rows
    owner: Rows  # For each activity, this is its call's place among `call`.


class PeerEdges(NamedTuple):
    """These are the edges that peer copies add to the GPU's work, and those to the ends of waiting calls."""

    on_gpu: list[Edges]
    to_calls: Edges


def peer_edges(program: Program, nodes: Nodes, operations: Operations) -> PeerEdges:
    """Return the edges that a peer copy has beyond those of its stream."""
    activity = _peer_activities(program)
    if not len(activity):
        return PeerEdges([], Edges.of())
    call, owner = np.unique(program.launcher[activity], return_inverse=True)
    first = min_by(owner, activity, len(call))
    last = activity[last_of_largest(owner, program.activities.end[activity], len(call))]
    copies = _PeerCopies(call, nodes.activity_start(first), nodes.activity_end(last), activity, owner)
    gpu_of_stream, barriers = _barriers(program, copies)
    on_gpu = [
        *_against_devices(program, nodes, operations, gpu_of_stream, barriers),
        *_between_legs(program, nodes, operations, copies),
    ]
    return PeerEdges(on_gpu, _device_syncs(program, nodes, gpu_of_stream, barriers))


def _peer_activities(program: Program) -> Rows:
    """Return the activities of the calls that copy between GPUs, whether by their name or by what they did."""
    activities = program.activities
    if len(distinct(program.stream_ids.device)) == 1 and (activities.target_device == NULL).all():
        return np.zeros(0, np.intp)
    rows = np.flatnonzero((activities.kind == ActivityKind.COPY) & (program.launcher != NULL) & ~program.in_graph)
    call = program.launcher[rows]
    device = activities.device[rows]
    is_peer = activities.source_device[rows] != activities.target_device[rows]
    is_peer |= activities.direction[rows] == Direction.PEER
    # Not every tracer gives the far end of a leg, but the legs run on different devices.
    is_peer |= max_by(call, device, len(program.calls))[call] != device
    return rows[mask_of(call[is_peer], len(program.calls))[call]]


def _barriers(program: Program, copies: _PeerCopies) -> tuple[Ids, Barriers]:
    """Number each process's GPUs. Return that of each stream, and a barrier on both GPUs of each plain peer copy."""
    activities = program.activities
    is_plain = program.role[copies.call[copies.owner]] == Role.COPY
    rows = copies.activity[is_plain]
    devices = np.concatenate([activities.device[rows], activities.source_device[rows], activities.target_device[rows]])
    pairs = np.unique([np.tile(copies.owner[is_plain], 3), devices], axis=1)
    copy, device = pairs[:, pairs[1] != NULL]
    call = copies.call[copy]
    streams = program.stream_ids
    process = np.concatenate([streams.process, program.calls.process[call]])
    of_stream, group = np.split(group_ids(process, np.concatenate([streams.device, device])), [len(streams.device)])
    return of_stream, Barriers(group, call, copies.first[copy], copies.last[copy])


def _against_devices(
    program: Program, nodes: Nodes, operations: Operations, gpu_of_stream: Ids, barriers: Barriers
) -> list[Edges]:
    """Order each plain peer copy against all earlier and later work of its process on both GPUs."""
    if not len(barriers.group):
        return []

    def ordering(others: Operations) -> Edges:
        return Edges.join(rule(others, gpu_of_stream, barriers, Edge.PEER) for rule in (into_barriers, out_of_barriers))

    # CUDA's documentation makes no exception for non-blocking streams. Between two contexts on an H100 there was one.
    may_be_exempt = ~is_among(take(program.stream_kind, operations.stream), (StreamKind.LEGACY, StreamKind.BLOCKING))
    doubtful = ordering(operations.rows(may_be_exempt))
    return [
        ordering(operations.rows(~may_be_exempt)),
        between_barriers(barriers, Edge.PEER),
        _unless_contradicted(program, nodes, doubtful),
    ]


def _device_syncs(program: Program, nodes: Nodes, gpu_of_stream: Ids, barriers: Barriers) -> Edges:
    """Let each sync that names its GPU wait for the last plain peer copy to or from that GPU."""
    calls = program.calls
    streams = program.stream_ids
    syncs = np.flatnonzero(program.has_role(Role.DEVICE_SYNC))
    stream = find((streams.process, streams.device), (calls.process[syncs], calls.device[syncs]))
    barrier = last_at_or_before(barriers.group, barriers.issue, take(gpu_of_stream, stream), syncs)
    return link(take(barriers.last, barrier), nodes.call_end(syncs), Edge.WAIT, inferred=True)


def _unless_contradicted(program: Program, nodes: Nodes, edges: Edges) -> Edges:
    """Return these edges as inferred ones, or none if the timestamps contradict any of them."""
    activities = program.activities
    before, after = nodes.activity_of(edges.source), nodes.activity_of(edges.target)
    overlaps = (after != NULL) & (take(activities.end, before) > take(activities.start, after) + CLOCK_SKEW_NS)
    return Edges.of() if overlaps.any() else link(edges.source, edges.target, Edge.PEER, inferred=True)


def _between_legs(program: Program, nodes: Nodes, operations: Operations, copies: _PeerCopies) -> list[Edges]:
    """Let each upload follow the download before it, and the whole copy take its turn in the streams of both legs.

    One of those streams is the caller's and the other the driver's own, and no record says which.
    """
    activities = program.activities
    direction = activities.direction[copies.activity]
    is_download, is_upload = direction == Direction.DOWNLOAD, direction == Direction.UPLOAD
    downloads, uploads = copies.activity[is_download], copies.activity[is_upload]
    download = last_at_or_before(
        copies.owner[is_download], activities.end[downloads], copies.owner[is_upload], activities.start[uploads]
    )
    _, leg = np.unique(group_ids(copies.owner, program.stream[copies.activity]), return_index=True)
    leg = leg[(is_download | is_upload)[leg]]
    copy, stream = copies.owner[leg], program.stream[copies.activity[leg]]
    call = copies.call[copy]
    following = first_at_or_after(operations.stream, operations.issue, stream, call + 1)
    return [
        link(nodes.activity_end(take(downloads, download)), nodes.activity_start(uploads), Edge.PEER, inferred=True),
        link(operations.last_before(stream, call), copies.first[copy], Edge.PEER, inferred=True),
        link(copies.last[copy], take(operations.first, following), Edge.PEER, inferred=True),
    ]
