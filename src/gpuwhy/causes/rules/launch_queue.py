"""Launch calls that blocked because their stream's queue was full."""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.ordering import Operations
from gpuwhy.causes.stalls import stalled_calls
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    last_at_or_before,
    mask_of,
    max_by,
    median_by,
    running_max,
    sum_by,
    take,
)
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.stalls import StallKind

# A queue holds about this many plain launches, a quarter of that at its smallest setting, and 60 host functions.
USUAL_DEPTH = 1024
_SMALLEST_DEPTH = 200
_HOST_FUNCTION_SLOTS = 16
_NEARLY_FULL = 0.75
_SLOW_FACTOR = 4


def queue_edges(program: Program, nodes: Nodes, operations: Operations, time: Array, transfers: Edges) -> Edges:
    calls, stream, streams = program.calls, operations.stream, len(program.stream_kind)
    call, position = operations.call, all_rows(len(operations))
    start, complete = take(calls.start, call), running_max(stream, take(time, operations.last))
    is_large = take(program.has_role(Role.HOST_FUNCTION, Role.GRAPH_LAUNCH), call, False)
    is_recorded = take(stalled_calls(program, StallKind.QUEUE_FULL), call, False)
    fewest = _SMALLEST_DEPTH // (_HOST_FUNCTION_SLOTS if is_large.any() else 1)
    if not (is_recorded.any() or ((complete[:-fewest] > start[fewest:]) & (stream[:-fewest] == stream[fewest:])).any()):
        return Edges.of()
    end, slots = take(calls.end, call), np.concatenate([[0], np.cumsum(np.where(is_large, _HOST_FUNCTION_SLOTS, 1))])

    def last_complete(moment: Array) -> Array:
        found = np.minimum(last_at_or_before(stream, complete, stream, moment), position - 1)
        return np.where(take(stream, found) == stream, found, NULL)

    eligible = take(~mask_of(nodes.call_of(transfers.target), nodes.calls), call, False)
    oldest = np.maximum(last_complete(start) + 1, take(np.searchsorted(stream, np.arange(streams)), stream))
    backlog = np.where(eligible, slots[:-1] - slots[oldest], 0)
    deep = (backlog >= _SMALLEST_DEPTH) & (backlog >= _NEARLY_FULL * max_by(stream, backlog, streams)[stream])
    freed_by = last_complete(end)
    freed = take(complete, freed_by)

    name, length, shallow = take(calls.name, call, 0), end - start, eligible & ~deep
    usual = median_by(name[shallow], length[shallow], len(program.strings), LATENCY_LIMIT_NS)[name]
    slow = deep & (length > _SLOW_FACTOR * usual) & (freed > start) & (end - freed <= 2 * LATENCY_LIMIT_NS)
    # One slow call at a deep queue is chance. At a full one, blocking is most of what the calls do.
    is_full = 2 * sum_by(stream[slow], length[slow], streams) > sum_by(stream[deep], length[deep], streams)
    recorded = eligible & is_recorded & (freed > start)
    blocked = slow & is_full[stream] | recorded
    return link(operations.last[freed_by[blocked]], nodes.call_end(call[blocked]), Edge.QUEUE, ~recorded[blocked])
