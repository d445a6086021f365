"""Cuts a trace down to what the report on one of its ranges needs."""

from collections.abc import Iterator

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.records import counters_of_work, launch_rows, within
from gpuwhy.answers.report.report import Report, timeline_report
from gpuwhy.causes.events import RECORDS, latest_records
from gpuwhy.causes.program import Program
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import group_ids, mask_of, order_by, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.ragged import place_in_group
from gpuwhy.columns.types import NEVER, NULL, Mask, Rows, Times
from gpuwhy.findings.finding import Finding
from gpuwhy.platforms.roles import QUERIES, SUBMITS, SYNCS, Role
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.counters import Counters
from gpuwhy.trace.tables.operators import Operators
from gpuwhy.trace.tables.stalls import Stalls

# Two reports agree if no estimate differs by more than this share of the range's time. This is a judgement: it is too
# little to move a printed percentage by more than one, and a quarter of the least saving that is listed.
_AGREEING_SHARE: Threshold[float] = 0.005
# This many calls of each kind are kept wherever they are, so that there is a first one and a usual length to go by.
_SAMPLES = 4
# Calls of these roles matter only while their work runs. The others, such as allocations, leave a state behind.
_PASSING = (Role.OTHER, Role.EVENT_RECORD, Role.STREAM_WAIT, *SUBMITS, *SYNCS, *QUERIES)


def excerpt(analysis: Analysis, range_name: str | None) -> Trace:
    """Return a part of the trace on which the range's report gives the same answer, or else the whole trace.

    Some rules compare a range with the rest of the run, so a cut counts only once its report has been seen to agree.
    """
    analysis.trace.require_all_records()
    if range_name is None or analysis.trace.is_summary:
        return within(analysis, range_name)
    scope = analysis.scope(range_name)
    whole = timeline_report(analysis, range_name)
    cuts = (
        _cut(scope.graph.program, _with_shaped_steps(analysis.trace, stretches))
        for near in _widening_stretches(scope)
        for stretches in _without_and_with_bursts(analysis.trace, near)
    )
    return next((cut for cut in cuts if _gives(cut, range_name, whole)), analysis.trace)


def _gives(cut: Trace, range_name: str, whole: Report) -> bool:
    try:
        return agree(timeline_report(Analysis(cut), range_name), whole)
    except GpuwhyError:  # A name such as `decode` stands for steps, which a part may be too short to show.
        return False


def _widening_stretches(scope: Scope) -> Iterator[Intervals]:
    """Yield the scope's time, from ever further back.

    It begins with the launch of the work that is then queued, when the GPU last had none, and with the trace.
    """
    program = scope.graph.program
    activities = program.activities
    window = scope.window
    launched = np.minimum(take(program.calls.start, program.launcher, NEVER), activities.start)
    by_launch = order_by(launched)
    first_unfinished = np.searchsorted(np.maximum.accumulate(activities.end[by_launch]), window.start)
    oldest_launch = np.concatenate([launched[by_launch], [NEVER]])[first_unfinished]
    busy = Intervals(launched, activities.end)
    last_idle = take(busy.start, busy.holding(window.start), NEVER)
    tried = NULL
    for since in (oldest_launch, last_idle, np.zeros_like(window.start)):
        stretches = Intervals(np.minimum(since, window.start), window.end)
        if stretches.length > tried:
            yield stretches
        tried = stretches.length


def _without_and_with_bursts(trace: Trace, stretches: Intervals) -> Iterator[Intervals]:
    """Yield the stretches, and then also the counters' bursts, whose runs speak for those that were not sampled."""
    yield stretches
    counters = trace[Counters]
    if len(counters):
        launches = trace.calls.rows(_launches_during(trace, Intervals(counters.start, counters.end)))
        starts = np.concatenate([stretches.start, counters.start, launches.start])
        yield Intervals(starts, np.concatenate([stretches.end, counters.end, launches.end]))


def _launches_during(trace: Trace, times: Intervals) -> Rows:
    rows = launch_rows(trace)[_touches(times, trace.activities.start, trace.activities.end)]
    launches: Rows = rows[rows != NULL]
    return launches


def _with_shaped_steps(trace: Trace, stretches: Intervals) -> Intervals:
    """Add the steps from which the others' kernels get their operators."""
    steps = trace[Operators].shaped_steps
    return Intervals(np.concatenate([stretches.start, steps.start]), np.concatenate([stretches.end, steps.end]))


def _cut(program: Program, stretches: Intervals) -> Trace:
    """Return the records of these stretches, and those from elsewhere that they rest on."""
    trace = program.trace  # This has the repairs already, for which a part may have too little evidence.
    calls = trace.calls
    is_inside = _touches(stretches, calls.start, calls.end)
    before, after = _calls_across_the_edges(program, is_inside)
    is_kept = _needed_calls(program, is_inside | mask_of(np.concatenate([before, after]), len(calls)))
    launcher = program.launcher[: len(trace.activities)]
    runs_inside = _touches(stretches, trace.activities.start, trace.activities.end)
    is_work_kept = np.where(launcher == NULL, runs_inside, take(is_kept, launcher, False))

    # Host time is measured from one call to the next, so what the tracer did in between counts even outside a stretch.
    is_at_work = ~program.is_passive[before]
    starts = [stretches.start, calls.start[is_kept], calls.start[before[is_at_work]]]
    ends = [stretches.end, calls.end[is_kept], calls.end[after[is_at_work]]]
    covered = Intervals(np.concatenate(starts), np.concatenate(ends))
    part = trace.with_tables(*(table.rows(_touches(covered, table.start, table.end)) for table in trace.timed_tables))
    # Stalls are few, and one that names no thread is charged by what else is there.
    part = part.with_tables(calls.rows(is_kept), trace.activities.rows(is_work_kept), trace[Stalls])
    return part.with_tables(counters_of_work(trace, is_work_kept))


def _touches(intervals: Intervals, start: Times, end: Times) -> Mask:
    touches: Mask = (intervals.holding(start) != NULL) | (intervals.overlap(start, end) > 0)
    return touches


def _calls_across_the_edges(program: Program, is_inside: Mask) -> tuple[Rows, Rows]:
    """Return the pairs of successive calls of a thread, of which just one is inside."""
    after = np.flatnonzero(program.previous_call != NULL)
    before = program.previous_call[after]
    crosses = is_inside[before] != is_inside[after]
    return before[crosses], after[crosses]


def _needed_calls(program: Program, is_wanted: Mask) -> Mask:
    """Select the wanted calls, those that set the state which they find, and samples of all others."""
    count = len(program.calls)
    is_earlier = np.arange(count) < np.flatnonzero(is_wanted).max(initial=0)
    sets_state = (is_earlier & ~program.has_role(*_PASSING)) | program.has_role(Role.BEGIN_CAPTURE, Role.END_CAPTURE)
    is_needed = is_wanted | sets_state | _samples(program)
    is_needed |= mask_of(_event_records(program, is_needed), count)
    return take(mask_of(program.outermost[is_needed], count), program.outermost)


def _samples(program: Program) -> Mask:
    """Select each thread's first calls of each function, for each stream and kernel."""
    kind = group_ids(program.thread, program.calls.name, program.call_stream, program.per_call(program.activities.name))
    is_sample: Mask = place_in_group(kind) < _SAMPLES
    return is_sample


def _event_records(program: Program, is_needed: Mask) -> Rows:
    """Return the calls that last recorded the events for which the needed calls wait."""
    calls = program.calls
    records = np.flatnonzero(program.has_role(*RECORDS))
    waits = np.flatnonzero(is_needed & (calls.event != NULL))
    found = take(records, latest_records(calls, records, waits))
    needed: Rows = found[found != NULL]
    return needed


def agree(part: Report, whole: Report) -> bool:
    """Tell whether two reports give the same answer. The part may have less damage, but none of another kind."""
    has_new_damage = {damage.kind for damage in part.quality} - {damage.kind for damage in whole.quality}
    if has_new_damage or _facts(part) != _facts(whole):
        return False
    differences = np.subtract(_estimates(part), _estimates(whole))
    return bool(np.abs(differences).max() <= _AGREEING_SHARE * whole.wall_ns)


def _listed(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if not finding.is_minor]


def _facts(report: Report) -> tuple[object, ...]:
    """Return what must be the very same: all that was recorded, the limit, and what to fix where and how."""
    return (
        (report.scope.instances, report.wall_ns, report.gpu_busy_ns, report.counts, report.devices),
        (report.activities, report.communication, report.limit.category, report.limit.name),
        [(finding.kind, finding.title, finding.where, finding.after) for finding in _listed(report)],
        [gain.name for gain in report.kernel_gains],
        report.measurements,
    )


def _estimates(report: Report) -> list[int]:
    """Return the times that rest on what is usual in the trace."""
    times = [*report.critical_path.values(), report.baseline_ns, report.saving_together_ns]
    for finding in _listed(report):
        times += [finding.saving_ns, finding.low_ns, finding.high_ns, finding.saving_after_others_ns]
    if report.measurements.counters and report.headroom:
        times += [report.headroom.counted_ns, report.headroom.least_ns]
    return times + [gain.most_saving_ns for gain in report.kernel_gains]
