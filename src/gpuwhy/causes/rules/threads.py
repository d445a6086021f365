"""Order on the host: each thread's calls, and the hand-offs between threads that CUDA has no record of."""

from typing import NamedTuple

import numpy as np

from gpuwhy.causes.edges import Edge, Edges, Nodes, link
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import (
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
from gpuwhy.columns.types import NULL, Ids, Mask, Rows, Times
from gpuwhy.support.thresholds import Threshold

# A thread that resumes within this long of another's very last call was waiting to join that thread. The value is a
# judgement of how long one thread takes to end and another to wake.
_JOIN_NS: Threshold[int] = 1_000_000
# Two threads run concurrently if their calls overlap more often than this for each turn that they take. The share is a
# judgement: threads that take turns should never overlap, and a stray overlap must not undo all their hand-offs.
_OVERLAPS_PER_TURN: Threshold[float] = 0.05


class ThreadEdges(NamedTuple):
    """These edges lead to the starts of calls."""

    call_starts: Edges  # Row i is the edge that held the start of call i.
    overridden: Edges  # Where a hand-off held a call, this keeps the call after the one before it on its thread.


def thread_edges(program: Program, nodes: Nodes) -> ThreadEdges:
    """Link each call to the one before it on its thread, to the call around it, or to the thread that woke it."""
    source = nodes.call_end(program.previous_call)
    nested = np.flatnonzero(~program.is_outermost)
    source[nested] = nodes.call_start(program.outermost[nested])
    kind = np.full(len(source), Edge.THREAD, np.int8)
    inferred = np.zeros(len(source), bool)

    hand_offs = _hand_offs(program, nodes)
    overridden = link(source[hand_offs.target], hand_offs.target, Edge.THREAD)
    for edges in (hand_offs, _first_calls(program, nodes)):
        source[edges.target] = edges.source
        kind[edges.target] = edges.kind
        inferred[edges.target] = edges.inferred
    return ThreadEdges(Edges.of(source=source, target=all_rows(len(source)), kind=kind, inferred=inferred), overridden)


def _last_returned(program: Program, candidates: Rows, calls: Rows, group: Ids) -> Rows:
    """Return for each call the candidate of its group that returned last before the call began, or NULL."""
    start, end = program.calls.start, program.calls.end
    place = last_at_or_before(take(group, candidates), take(end, candidates), take(group, calls), take(start, calls))
    last = take(candidates, place)
    return np.where(last < calls, last, NULL)


def _first_calls(program: Program, nodes: Nodes) -> Edges:
    """Let a thread start after whatever its process did last, and a process after whatever the others did last."""
    firsts = np.flatnonzero(program.is_outermost & (program.previous_call == NULL))
    early = slice(int(firsts.max(initial=0)))  # No later call can have returned before one of the first calls.
    in_process = _last_returned(program, rows_where(program.is_active[early]), firsts, program.calls.process)
    anywhere = _last_returned(program, np.flatnonzero(program.is_outermost[early]), firsts, constant(0, nodes.calls))
    starter = np.where(in_process == NULL, anywhere, in_process)
    has_starter = starter != NULL
    source = np.where(has_starter, nodes.call_end(starter), nodes.origin)
    kind = np.where(has_starter, Edge.HAND_OFF, Edge.THREAD)
    return link(source, nodes.call_start(firsts), kind, inferred=has_starter)


def _hand_offs(program: Program, nodes: Nodes) -> Edges:
    """Link each call with which a thread resumed from sleep to the call of another thread that woke it."""
    process = program.calls.process
    active_threads = np.count_nonzero(program.is_active & (program.previous_call == NULL))
    if active_threads < 2:
        return Edges.of()
    active = rows_where(program.is_active)
    resumed = rows_where(program.is_active & (program.previous_call != NULL))
    resumed = resumed[program.previous_call[resumed] != resumed - 1]  # Another thread must have made a call since.

    last_call = _last_returned(program, active, resumed, process)
    is_turn = _slept_through(program, resumed, last_call)
    concurrent = _concurrent_pairs(program, active, _thread_pairs(program, last_call[is_turn], resumed[is_turn]))

    def take_turns(other: Rows) -> Mask:
        return ~np.isin(_thread_pairs(program, other, resumed), concurrent)

    # Threads that run concurrently hand nothing over, except when one ends and the other was waiting to join it.
    is_handed = is_turn & (take_turns(last_call) | _joins(program, resumed, last_call))

    # A thread that wakes several workers is the last to have called CUDA only for the first of them.
    last_waker = _last_returned(program, last_call[is_handed], resumed, process)
    is_woken_too = _slept_through(program, resumed, last_waker) & take_turns(last_waker)
    waker = np.select([is_handed, is_woken_too], [last_call, last_waker], NULL)
    return link(nodes.call_end(waker), nodes.call_start(resumed), Edge.HAND_OFF, inferred=True)


def _asleep_from(program: Program, resumed: Rows) -> Times:
    return program.calls.end[program.previous_call[resumed]]


def _slept_through(program: Program, resumed: Rows, other: Rows) -> Mask:
    """Tell for each resuming call whether the other call is another thread's, and began while this thread slept."""
    is_other_thread = (other != NULL) & (program.thread[other] != program.thread[resumed])
    mask: Mask = is_other_thread & (program.calls.start[other] >= _asleep_from(program, resumed))
    return mask


def _joins(program: Program, resumed: Rows, other: Rows) -> Mask:
    """Tell for each resuming call whether the other call was its thread's last, and this call followed promptly."""
    calls = program.calls
    has_successor = mask_of(program.previous_call, len(calls) + 1)
    response = calls.start[resumed] - calls.end[other]
    slept = calls.end[other] - _asleep_from(program, resumed)
    mask: Mask = ~has_successor[other] & (response < np.minimum(_JOIN_NS, slept))
    return mask


def _thread_pairs(program: Program, one: Rows, other: Rows) -> Ids:
    """Return a number for the two threads of each two calls, which is the same whichever comes first."""
    first, second = program.thread[one], program.thread[other]
    pair: Ids = np.minimum(first, second).astype(np.int64) * len(program.calls) + np.maximum(first, second)
    return pair


def _concurrent_pairs(program: Program, active: Rows, turns: Ids) -> Ids:
    """Return the pairs of threads that are inside CUDA at once too often, given the pair of each turn taken."""
    pairs, overlap_counts = np.unique(_overlaps(program, active), return_counts=True)
    turns = np.sort(turns)
    turn_counts = np.searchsorted(turns, pairs, "right") - np.searchsorted(turns, pairs, "left")
    concurrent: Ids = pairs[overlap_counts > _OVERLAPS_PER_TURN * turn_counts]
    return concurrent


def _overlaps(program: Program, active: Rows) -> Ids:
    """Return the pair of threads for each active call that began while another of its process was still running."""
    calls = program.calls
    order = active[order_by(calls.process[active])]
    process = calls.process[order]
    end = calls.end[order]
    ends_latest_so_far = end == running_max(process, end)
    latest_so_far = order[np.maximum.accumulate(np.where(ends_latest_so_far, np.arange(len(order)), 0))]
    latest_before = np.roll(latest_so_far, 1)
    is_overlap = ~run_starts(process) & (calls.end[latest_before] > calls.start[order])
    return _thread_pairs(program, latest_before[is_overlap], order[is_overlap])
