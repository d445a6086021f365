"""Calls and GPU work that had not ended when the recording did. Their records have the end 0."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from gpuwhy.columns.arrays import find, group_ids, mask_of, max_by, order_by, run_starts, take
from gpuwhy.columns.types import Ids, Mask, Rows, Times
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls

T = TypeVar("T", Calls, Activities)


def with_unfinished(calls: Calls, work: Activities, last_seen: int) -> tuple[Calls, Activities]:
    """Let the calls and the work that had not ended last until the process was last seen.

    Only the first such work of each stream was running. What was queued behind it never ran, and is left out.
    """
    if not last_seen or not ((calls.end == 0).any() or (work.end == 0).any()):
        return calls, work
    calls = _lasting_until(calls, (calls.end == 0) & (calls.start > 0), last_seen)
    stream = group_ids(work.context, work.stream)
    is_pending = _is_pending(work, stream)
    running = _first_in_stream(work, stream, np.flatnonzero(is_pending))
    start = work.start.copy()
    estimate = np.minimum(_ready_times(calls, work, stream, running), last_seen)
    start[running] = np.where(start[running] > 0, start[running], estimate)
    is_running = mask_of(running, len(work))
    work = _lasting_until(replace(work, start=start), is_running, last_seen)
    return calls, work.rows(is_running | ~is_pending)


def _is_pending(work: Activities, stream: Ids) -> Mask:
    """Tell which work had not ended. A record that merely lost its times has finished work after it in its stream."""
    has_ended = work.end != 0
    last_ended = max_by(stream[has_ended], work.correlation[has_ended], int(stream.max(initial=0)) + 1)
    is_pending: Mask = ~has_ended & (work.correlation >= last_ended[stream])
    return is_pending


def _first_in_stream(work: Activities, stream: Ids, rows: Rows) -> Rows:
    """Return for each stream the first of these rows that was launched into it."""
    in_order = rows[order_by(stream[rows], work.correlation[rows], work.graph_node[rows])]
    return in_order[run_starts(stream[in_order])]


def _ready_times(calls: Calls, work: Activities, stream: Ids, rows: Rows) -> Times:
    """Return when the work in these rows could start: once its launch had returned and its stream was free."""
    launched = take(calls.end, find((calls.correlation,), (work.correlation[rows],)), 0)
    stream_free = max_by(stream, work.end, int(stream.max(initial=0)) + 1, 0)
    ready: Times = np.maximum(launched, stream_free[stream[rows]])
    return ready


def with_blocked_launch(calls: Calls, work: Activities) -> tuple[Calls, Activities]:
    """Add the launch that was waiting for room in the queue, and leave out the work that has no end.

    Such a launch keeps CUPTI from reading the GPU's clock, so that work may well have ended. The launch has no record,
    and is taken to be like the latest one.
    """
    launches = np.flatnonzero(np.isin(calls.correlation, work.correlation[work.end == 0]))
    if len(launches) and not (calls.end == 0).any():
        latest = launches[calls.end[launches].argmax()]
        thread = calls.thread[latest]
        last_return = calls.end[calls.thread == thread].max()
        blocked = Calls.of(
            start=[last_return + 1], end=0, process=calls.process[latest], thread=thread, name=calls.name[latest]
        )
        calls = Calls.join([calls, blocked])
    return calls, work.rows(work.end > 0)


def _lasting_until(table: T, is_unfinished: Mask, last_seen: int) -> T:
    end = np.where(is_unfinished, np.maximum(table.start, last_seen), table.end)
    return replace(table, end=end, unfinished=is_unfinished.astype(np.int8))
