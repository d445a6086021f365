"""Calls and GPU work that had not ended when the recording did. Their records have no end."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from gpuwhy.columns.arrays import Array, find, group_ids, max_by, order_by, run_starts, take
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls

T = TypeVar("T", Calls, Activities)


def with_unfinished(calls: Calls, work: Activities, last_seen: int) -> tuple[Calls, Activities]:
    """They last until the process was last seen. Work that was queued behind them never ran, and is left out."""
    if not last_seen or not ((calls.end == 0).any() or (work.end == 0).any()):
        return calls, work
    calls = _until(calls, (calls.end == 0) & (calls.start > 0), last_seen)
    stream, is_open = group_ids(work.context, work.stream), work.end == 0
    size = int(stream.max(initial=0)) + 1
    # A record that merely lost its times has finished work after it.
    is_open &= work.correlation >= max_by(stream[~is_open], work.correlation[~is_open], size)[stream]
    waiting = np.flatnonzero(is_open)
    waiting = waiting[order_by(stream[waiting], work.correlation[waiting], work.graph_node[waiting])]
    first = waiting[run_starts(stream[waiting])]
    launched = take(calls.end, find((calls.correlation,), (work.correlation[first],)), 0)
    start, is_first = work.start.copy(), np.isin(np.arange(len(work)), first)
    ready = np.minimum(np.maximum(launched, max_by(stream, work.end, size, 0)[stream[first]]), last_seen)
    start[first] = np.where(start[first] > 0, start[first], ready)
    return calls, _until(replace(work, start=start), is_first, last_seen).rows(~is_open | is_first)


def with_blocked_launch(calls: Calls, work: Activities) -> tuple[Calls, Activities]:
    """A launch that waits for room in the queue keeps CUPTI from reading the GPU's clock, so work with no end may have
    ended. That launch has no record, and is taken to be like the latest one."""
    launches = np.flatnonzero(np.isin(calls.correlation, work.correlation[work.end == 0]))
    if len(launches) and not (calls.end == 0).any():
        latest = calls.rows(launches[[calls.end[launches].argmax()]])
        start = calls.end[calls.thread == latest.thread[0]].max()
        same = {name: getattr(latest, name) for name in ("process", "thread", "name")}
        calls = Calls.join([calls, Calls.of(**same, start=start + 1, end=0)])
    return calls, work.rows(work.end > 0)


def _until(table: T, is_open: Array, last_seen: int) -> T:
    end = np.where(is_open, np.maximum(table.start, last_seen), table.end)
    return replace(table, end=end, unfinished=is_open.astype(np.int8))
