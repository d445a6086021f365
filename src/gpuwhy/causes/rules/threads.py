"""Order on the host: each thread's calls, and the hand-offs between threads that CUDA has no record of."""

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
    Array,
    all_rows,
    last_at_or_before,
    mask_of,
    order_by,
    rows_where,
    run_starts,
    running_max,
    take,
)
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL

_JOIN_NS = 1_000_000
_OVERLAPS_PER_TURN = 0.05


def thread_edges(program: Program, nodes: Nodes) -> tuple[Edges, Edges]:
    """For each call, the edge that held its start. And the order of threads that a hand-off overrides."""
    source, nested = nodes.call_end(program.previous_call), np.flatnonzero(~program.is_outermost)
    source[nested] = nodes.call_start(program.outermost[nested])
    kind, inferred = np.full(len(source), Edge.THREAD, np.int8), np.zeros(len(source), bool)
    hand_offs = _hand_offs(program, nodes)
    overridden = link(source[hand_offs.target], hand_offs.target, Edge.THREAD)
    for edges in (hand_offs, _first_calls(program, nodes)):
        source[edges.target], kind[edges.target], inferred[edges.target] = edges.source, edges.kind, edges.inferred
    return Edges.of(source=source, target=all_rows(len(source)), kind=kind, inferred=inferred), overridden


def _last_returned(program: Program, sources: Array, calls: Array, group: Array) -> Array:
    """Of the sources in each call's group, the one that returned last before the call began."""
    records = program.calls
    returned = take(group, sources), take(records.end, sources)
    last = take(sources, last_at_or_before(*returned, take(group, calls), take(records.start, calls)))
    return np.where(last < calls, last, NULL)


def _first_calls(program: Program, nodes: Nodes) -> Edges:
    """A thread starts after whatever its process did last, and a process after whatever the others did."""
    firsts = np.flatnonzero(program.is_outermost & (program.previous_call == NULL))
    early = slice(int(firsts.max(initial=0)))  # later calls cannot have returned before
    active = rows_where(program.is_active[early])
    source = _last_returned(program, active, firsts, program.calls.process)
    anywhere = _last_returned(program, np.flatnonzero(program.is_outermost[early]), firsts, constant(0, nodes.calls))
    source = np.where(source == NULL, anywhere, source)
    kind = np.where(source == NULL, Edge.THREAD, Edge.HAND_OFF)
    return link(np.where(source == NULL, nodes.origin, nodes.call_end(source)), firsts, kind, source != NULL)


def _hand_offs(program: Program, nodes: Nodes) -> Edges:
    calls, thread = program.calls, program.thread
    is_active, follows = program.is_active, program.previous_call != NULL
    if (is_active & ~follows).sum() < 2:
        return Edges.of()
    active, resumed = rows_where(is_active), rows_where(is_active & follows)
    # Only where another thread has made a call since.
    resumed = resumed[program.previous_call[resumed] != resumed - 1]
    asleep_from = calls.end[program.previous_call[resumed]]

    def slept_through(source: Array) -> Array:
        mask: Array = (source != NULL) & (thread[source] != thread[resumed]) & (calls.start[source] >= asleep_from)
        return mask

    source = _last_returned(program, active, resumed, calls.process)
    turns = slept_through(source)
    concurrent = _concurrent_pairs(program, active, _pair(program, source[turns], resumed[turns]))
    # Threads that run side by side hand nothing over, except when one ends and the other was waiting to join it.
    response = calls.start[resumed] - calls.end[source]
    is_last = ~mask_of(program.previous_call, len(calls) + 1)[source]
    joined = is_last & (response < np.minimum(_JOIN_NS, calls.end[source] - asleep_from))
    handed = turns & (joined | ~np.isin(_pair(program, source, resumed), concurrent))

    # A thread that wakes several workers is the last to have called CUDA only for the first of them.
    waker = _last_returned(program, source[handed], resumed, calls.process)
    woken = ~handed & slept_through(waker) & ~np.isin(_pair(program, waker, resumed), concurrent)
    source = np.select([handed, woken], [source, waker], NULL)
    return link(nodes.call_end(source), nodes.call_start(resumed), Edge.HAND_OFF, inferred=True)


def _pair(program: Program, one: Array, other: Array) -> Array:
    a, b = program.thread[one], program.thread[other]
    pair: Array = np.minimum(a, b).astype(np.int64) * len(program.calls) + np.maximum(a, b)
    return pair


def _concurrent_pairs(program: Program, active: Array, turns: Array) -> Array:
    """The pairs of threads that are inside CUDA at once more often than taking turns would allow."""
    calls = program.calls
    order = active[order_by(calls.process[active])]
    process, end = calls.process[order], calls.end[order]
    running = order[np.maximum.accumulate(np.where(end == running_max(process, end), np.arange(len(order)), 0))]
    running = np.roll(running, 1)
    overlaps = ~run_starts(process) & (calls.end[running] > calls.start[order])
    pairs, counts = np.unique(_pair(program, running[overlaps], order[overlaps]), return_counts=True)
    turns = np.sort(turns)
    turn_counts = np.searchsorted(turns, pairs, "right") - np.searchsorted(turns, pairs)
    concurrent: Array = pairs[counts > _OVERLAPS_PER_TURN * turn_counts]
    return concurrent
