"""Cuts a trace's records down to a range or a process, for the verbs that list them and do not explain."""

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.summary_log.averages import averages_in
from gpuwhy.causes.log_estimates import totals_in
from gpuwhy.columns.arrays import distinct, find, is_among
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Mask, Rows
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.counters import Counters


def within(analysis: Analysis, range_name: str | None) -> Trace:
    """Return a trace that has only the records of a range's instances, or of one run of a log."""
    trace = analysis.trace
    trace.require_all_records()
    if range_name is None:
        return trace
    if trace.is_summary:
        return trace.with_tables(totals_in(trace, range_name), averages_in(trace, range_name))
    scope = analysis.scope(range_name)
    on_host = Intervals(scope.opens.recorded, scope.closes.recorded)
    part = trace.with_tables(*(table.rows(on_host.holding(table.start) != NULL) for table in trace.timed_tables))
    # Three tables have a rule of their own: calls belong to a process, activities to their calls, and ranges are whole.
    part = part.with_tables(trace.calls.rows(scope.calls), trace.activities)
    is_inside = on_host.overlap(trace.ranges.start, trace.ranges.end) == trace.ranges.duration
    activities = trace.activities.rows(launch_rows(part) != NULL)
    # The counters go with the range's work, which can run long after the host has left the range.
    at_work = Intervals(
        np.concatenate([on_host.start, activities.start]), np.concatenate([on_host.end, activities.end])
    )
    counters = trace[Counters].rows(at_work.overlap(trace[Counters].start, trace[Counters].end) > 0)
    return part.with_tables(activities, trace.ranges.rows(is_inside), counters)


def counters_of_work(trace: Trace, is_kept: Mask) -> Counters:
    """Return the samples of the activities that are kept. One that others had a part in would be charged to them."""
    counters, activities = trace[Counters], trace.activities
    is_theirs = np.zeros(len(counters), bool)
    for device in distinct(counters.device).tolist():
        rows = np.flatnonzero(counters.device == device)
        is_here = activities.device == device
        kept_ns, dropped_ns = (
            Intervals(activities.start[work], activities.end[work]).overlap(counters.start[rows], counters.end[rows])
            for work in (is_here & is_kept, is_here & ~is_kept)
        )
        is_theirs[rows] = (kept_ns > 0) & (dropped_ns == 0)
    return counters.rows(is_theirs)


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
