"""Cuts a trace's records down to a range or a process, for the verbs that list them and do not explain."""

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.causes.log_estimates import totals_in
from gpuwhy.columns.arrays import find, is_among
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Rows
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.timed import Timed


def within(analysis: Analysis, range_name: str | None) -> Trace:
    """Return a trace that has only the records of a range's instances, or of one run of a log."""
    trace = analysis.trace
    if range_name is None:
        return trace
    if trace.is_summary:
        return trace.with_tables(totals_in(trace, range_name))
    scope = analysis.scope(range_name)
    on_host = Intervals(scope.opens.recorded, scope.closes.recorded)
    timed = [table for table in trace.tables.values() if isinstance(table, Timed)]
    part = trace.with_tables(*(table.rows(on_host.holding(table.start) != NULL) for table in timed))
    # Three tables have a rule of their own: calls belong to a process, activities to their calls, and ranges are whole.
    part = part.with_tables(trace.calls.rows(scope.calls), trace.activities)
    is_inside = on_host.overlap(trace.ranges.start, trace.ranges.end) == trace.ranges.duration
    return part.with_tables(trace.activities.rows(launch_rows(part) != NULL), trace.ranges.rows(is_inside))


def one_process(trace: Trace, process: int) -> Trace:
    """Return a trace without the records of other processes. Those that name no process stay."""
    by_process = [table for table in trace.tables.values() if "process" in table.schema()]
    return trace.with_tables(
        *(table.rows(is_among(table.columns()["process"], (process, NULL))) for table in by_process)
    )


def launch_rows(trace: Trace) -> Rows:
    """Return for each activity the call that has its correlation id, or NULL."""
    calls = trace.calls
    activities = trace.activities
    found = find((calls.process, calls.correlation), (activities.process, activities.correlation))
    return np.where(activities.correlation == NULL, NULL, found)
