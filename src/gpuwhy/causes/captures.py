"""The calls that a stream capture turned into nodes of a graph, so that they ran nothing."""

import numpy as np

from gpuwhy.causes.events import latest_records
from gpuwhy.columns.arrays import all_rows, is_among, last_at_or_before, mask_of, split_by, take
from gpuwhy.columns.types import NULL, Ids, Mask, Rows
from gpuwhy.platforms.roles import MANAGES_MEMORY, QUERIES, SYNCS, Role
from gpuwhy.trace.tables.calls import Calls

# Ending a capture fails with these, and ends it all the same: it was invalidated, a branch was left unjoined, or
# another thread began it. The runtime, the driver and HIP share the numbers.
_ENDS_IN_FAILURE = (901, 904, 908)
# CUDA cannot capture these calls. During a capture they either run or fail.
_NEVER_CAPTURED = (*SYNCS, *QUERIES, *MANAGES_MEMORY, Role.TEARDOWN, Role.STARTUP)
# A tracer names the stream of any other call only if the call ran.
_NAMES_STREAM_IF_CAPTURED = (Role.HOST_FUNCTION, Role.GRAPH_LAUNCH)


def captured_calls(calls: Calls, role: Ids, launcher: Rows) -> Mask:
    """Select the calls that were made while their process had a capture open, and that show no sign of having run.

    A capture belongs to streams and not to a thread. Any thread may add to it, while other streams run work as usual.
    """
    captured = np.zeros(len(calls), bool)
    rows = _during_captures(calls, role)
    if not len(rows):
        return captured
    gives_work = mask_of(launcher, len(calls) + 1)[rows]
    names_stream = (calls.stream[rows] != NULL) & ~is_among(role[rows], _NAMES_STREAM_IF_CAPTURED)
    captured[rows] = ~(gives_work | names_stream | is_among(role[rows], _NEVER_CAPTURED))
    waits = rows[role[rows] == Role.STREAM_WAIT]
    if not captured[waits].any():  # A tracer that leaves one captured wait unnamed leaves all so.
        captured[waits] = _awaits_captured_record(calls, role, captured, waits, during=rows)
    return captured


def _awaits_captured_record(calls: Calls, role: Ids, captured: Mask, waits: Rows, during: Rows) -> Mask:
    """Tell for each wait whether a record was captured since its event was last recorded for real.

    Nsight Systems names the stream and the event of a captured wait, but not those of a captured record. An event that
    was recorded for real `during` a capture is taken to serve the work that runs beside it.
    """
    records = np.flatnonzero(role == Role.EVENT_RECORD)
    unnamed, named = records[captured[records]], records[~captured[records]]
    last_captured = last_at_or_before(calls.process[unnamed], unnamed, calls.process[waits], waits)
    last_real = take(named, latest_records(calls, named, waits))
    mask: Mask = (take(unnamed, last_captured) > last_real) & ~np.isin(last_real, during)
    return mask


def _during_captures(calls: Calls, role: Ids) -> Rows:
    """Return the calls from the one that opens a capture up to the one that leaves none open in that process."""
    switches = np.flatnonzero(is_among(role, (Role.BEGIN_CAPTURE, Role.END_CAPTURE)))
    result = calls.result[switches]
    ends = role[switches] == Role.END_CAPTURE
    switches = switches[(result <= 0) | (ends & is_among(result, _ENDS_IN_FAILURE))]
    if not len(switches):
        return all_rows(0)
    is_open = np.zeros(len(calls), bool)
    for own in split_by(calls.process, switches):
        depth = np.cumsum(np.concatenate([[0], np.where(role[own] == Role.BEGIN_CAPTURE, 1, -1)]))
        depth -= depth.min()  # A trace can begin in the middle of a capture.
        lengths = np.diff(own, prepend=0, append=len(calls))
        is_open |= np.repeat(depth > 0, lengths) & (calls.process == calls.process[own[0]])
    return np.flatnonzero(is_open)
