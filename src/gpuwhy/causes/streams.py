"""The streams of a trace, numbered from 0 across all processes."""

from typing import NamedTuple

import numpy as np

from gpuwhy.columns.arrays import find, group_ids, is_among, last_rows, null_where, scattered, take
from gpuwhy.columns.table import joined
from gpuwhy.columns.types import NULL, Ids, Mask, Rows
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import MIGRATIONS
from gpuwhy.trace.tables.green_contexts import GreenContexts
from gpuwhy.trace.tables.streams import Streams


class StreamIds(NamedTuple):
    """These are the ids by which the trace knows each stream."""

    process: Ids
    device: Ids
    context: Ids
    stream: Ids

    def rows(self, rows: Rows) -> "StreamIds":
        return StreamIds(*(column[rows] for column in self))


class StreamNumbers(NamedTuple):
    """These are the stream of each call and of each activity, and each stream's kind, context and ids."""

    of_call: Ids
    of_activity: Ids
    kind: Ids
    context: Ids
    ids: StreamIds


def number_streams(trace: Trace, role: Ids, outermost: Rows, launcher: Rows) -> StreamNumbers:
    """Number the streams that activities ran in or that calls name.

    The events that a whole context records count as one more stream of that context, whose id is NULL.
    """
    calls = trace.calls
    activities = trace.activities
    naming_calls, named = _named_streams(trace, role)
    keys = StreamIds(*(joined([getattr(activities, name), ids]) for name, ids in named._asdict().items()))
    numbers = group_ids(*keys)
    ids = keys.rows(last_rows(numbers))
    home = _home_contexts(trace, ids, numbers[: len(activities)])
    if (home != ids.context).any():
        moved = ids._replace(context=home)
        merged = group_ids(*moved)
        numbers = take(merged, numbers)
        ids = moved.rows(last_rows(merged))

    of_activity = null_where(is_among(activities.direction, MIGRATIONS), numbers[: len(activities)])
    # The activities are written from last to first, so that the first node of a graph decides its launch's stream.
    of_call = np.array(scattered(of_activity[::-1], launcher[::-1], len(calls)))
    of_call[outermost[naming_calls]] = numbers[len(activities) :]
    return StreamNumbers(of_call, of_activity, _kinds(trace, ids), group_ids(ids.process, ids.device, ids.context), ids)


def primary_contexts(trace: Trace, process: Ids, context: Ids) -> Ids:
    """Return the id of each green context's primary context, and any other context's own."""
    green = trace[GreenContexts]
    parent = take(green.parent, find((green.process, green.context), (process, context)))
    return np.where(parent == NULL, context, parent)


def _named_streams(trace: Trace, role: Ids) -> tuple[Rows, StreamIds]:
    """Return the calls that say which stream they act on, and what they say."""
    calls = trace.calls
    names_stream = calls.stream != NULL
    context_records = np.flatnonzero(role == Role.CONTEXT_RECORD)
    names_stream[context_records] = calls.context[context_records] != NULL
    rows = np.flatnonzero(names_stream)
    # For a context's record, Nsight Systems names a stream of the driver's own.
    stream = null_where(role[rows] == Role.CONTEXT_RECORD, calls.stream[rows])
    return rows, StreamIds(calls.process[rows], calls.device[rows], calls.context[rows], stream)


def _home_contexts(trace: Trace, ids: StreamIds, of_activity: Ids) -> Ids:
    """Return the context that each stream belongs to.

    CUPTI gives the kernels of a green context's stream that context, and other records of the stream the primary one.
    """
    key = (ids.process, ids.device, ids.stream)
    if len(last_rows(group_ids(*key))) == len(ids.stream):
        return ids.context
    has_work: Mask = np.bincount(of_activity, minlength=len(ids.stream)) > 0
    is_green = primary_contexts(trace, ids.process, ids.context) != ids.context
    homes = np.concatenate([np.flatnonzero(is_green), np.flatnonzero(has_work)])
    home = take(homes, find(tuple(column[homes] for column in key), key))
    moves = (home != NULL) & (ids.stream != NULL) & ~is_green & (~has_work | is_green[home])
    return np.where(moves, ids.context[home], ids.context)


def _kinds(trace: Trace, ids: StreamIds) -> Ids:
    """Return the kind of each stream. That of a green context's stream can be listed under the primary context."""
    recorded = trace[Streams]

    def listed_under(context: Ids) -> Ids:
        record = find((recorded.process, recorded.context, recorded.stream), (ids.process, context, ids.stream))
        return take(recorded.kind, record)

    kind = listed_under(ids.context)
    return np.where(kind == NULL, listed_under(primary_contexts(trace, ids.process, ids.context)), kind)
