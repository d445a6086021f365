"""Waits of calls that CUDA's rules do not have waiting, or that the table of roles does not know.

Any call may block on something inside the driver. One that returns just as a stream runs dry has plainly done so.
"""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.causes.rules.ordering import Operations
from gpuwhy.columns.arrays import distinct, is_among, last_at_or_before, mask_of, median_by, take
from gpuwhy.columns.types import NULL, Mask, Rows
from gpuwhy.platforms.latencies import LATENCY_LIMIT_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.support.thresholds import Threshold

_MAY_WAIT = (Role.OTHER, Role.ALLOCATE, Role.RELEASE, Role.POOL_ALLOCATE, Role.POOL_FREE)
# A wait that is shorter than this is not plain. It is a judgement: about twice what mapping the least memory takes.
_SHORTEST_WAIT_NS: Threshold[int] = 100_000
# At most this share of a call may be left when the stream runs dry, or else the limit for latencies. It is a judgement,
# and also how often a call that did not wait passes the test. cudaDeviceSetLimit took 0.6 ms more on an H100.
_LARGEST_REST: Threshold[float] = 0.1
# The call must take this many times as long as those of its function that did not wait. It is a judgement: a function
# that always takes about as long meets the end of some work by chance.
_SLOWER: Threshold[int] = 3


def plain_wait_edges(program: Program, nodes: Nodes, operations: Operations) -> Edges:
    """Link each call that plainly waited to the activity that it waited for."""
    calls = program.calls
    activities = program.activities
    long = np.flatnonzero(calls.duration > _SHORTEST_WAIT_NS)
    long = long[is_among(program.role[long], _MAY_WAIT) & program.is_outermost[long]]
    if not len(long):
        return Edges.of()
    start, end = calls.start[long], calls.end[long]
    last = last_at_or_before(activities.process, activities.end, calls.process[long], end)
    ended_at = take(activities.end, last)
    is_prompt = end - ended_at <= np.maximum(_LARGEST_REST * (end - start), LATENCY_LIMIT_NS)
    fits = is_prompt & (ended_at - start > _SHORTEST_WAIT_NS)
    long, last = long[fits], last[fits]
    if not len(long):
        return Edges.of()
    drained = _drains_its_stream(program, nodes, operations, last, long)
    long, last = long[drained], last[drained]
    is_plain = _is_slower_than_usual(program, long)
    return link(nodes.activity_end(last[is_plain]), nodes.call_end(long[is_plain]), Edge.WAIT, inferred=True)


def _drains_its_stream(program: Program, nodes: Nodes, operations: Operations, work: Rows, calls: Rows) -> Mask:
    """Tell for each activity whether it is the last that its stream had been given before the matching call.

    On a busy GPU, some activity ends just before any call returns.
    """
    launcher = program.launcher[work]
    stream = np.where(program.in_graph[work], take(program.call_stream, launcher), program.stream[work])
    is_work = (nodes.activity_of(operations.last) != NULL) | take(program.gives_work, operations.call, False)
    queued = operations.rows(is_work)
    final = last_at_or_before(queued.stream, queued.issue, stream, calls - 1)
    # A launch of a graph is one operation, which ends with the last of its nodes.
    ends_graph = program.in_graph[work] & (take(queued.call, final) == launcher)
    ends_graph &= program.activities.end[work] >= take(program.activities.end, take(program.own_activity, launcher))
    mask: Mask = (take(queued.last, final) == nodes.activity_end(work)) | ends_graph
    return mask


def _is_slower_than_usual(program: Program, suspects: Rows) -> Mask:
    """Tell for each of these calls whether it took far longer than its function's other calls, if there are any."""
    calls = program.calls
    name = calls.name[suspects]
    others = np.flatnonzero(is_among(calls.name, distinct(name).tolist()) & ~mask_of(suspects, len(calls)))
    usual = median_by(calls.name[others], calls.end[others] - calls.start[others], len(program.strings), missing=0)
    mask: Mask = calls.end[suspects] - calls.start[suspects] > _SLOWER * usual[name]
    return mask
