"""Everything that a view of the timeline shows, worked out beforehand, so that the page and exports only present it."""

from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.common import activities_on
from gpuwhy.answers.overlap.overlap import Overlap, overlap
from gpuwhy.answers.report.report import Report, timeline_report
from gpuwhy.answers.timeline.counter_tracks import CounterTracks, counter_tracks
from gpuwhy.answers.timeline.events import Events, events_of
from gpuwhy.answers.timeline.explained import explained
from gpuwhy.answers.timeline.highlights import Highlight, highlight
from gpuwhy.answers.timeline.host_gaps import HostGaps, host_gaps
from gpuwhy.answers.timeline.side_views import SideViews, side_views
from gpuwhy.answers.timeline.tracks import Tracks, tracks_of
from gpuwhy.columns.types import Mask, Times
from gpuwhy.support.progress import stage

MOST_EVENTS = 1_200_000
# Of the events in a window that is chosen for the user, one in this many comes before the first step.
_LEAD_IN_ONE_OF = 10


@dataclass(frozen=True, eq=False)
class LaidOutEvents:
    """These are all events of a trace with their tracks. `in_scope` selects those of the range that was asked for."""

    events: Events
    tracks: Tracks
    strings: tuple[str, ...]
    in_scope: Mask


@dataclass(frozen=True, eq=False)
class TimelineView:
    """This is the content of the page. `home` is the time that the verdict is about.

    A trace with more than MOST_EVENTS has single events only in a `window`.
    """

    report: Report
    laid_out: LaidOutEvents
    highlights: tuple[Highlight, ...]
    overlap: Overlap
    critical_ns_by_name: dict[str, int]
    window: tuple[int, int] | None
    home: tuple[int, int]
    side_views: SideViews
    gaps: HostGaps
    counters: list[CounterTracks]


@stage("Laying out the events")
def lay_out(analysis: Analysis, range_name: str | None) -> LaidOutEvents:
    scope = analysis.scope(range_name)
    program = analysis.graph.program
    ranges = program.trace.ranges
    touches_scope = scope.window.overlap(ranges.start, ranges.end) > 0
    in_scope = np.concatenate([scope.calls, scope.activities, touches_scope]) | (range_name is None)
    return LaidOutEvents(events_of(analysis.context(scope)), tracks_of(program), program.strings, in_scope)


def lay_out_explained(analysis: Analysis, range_name: str | None) -> LaidOutEvents:
    """Lay out the events with all that the page's panel says of them."""
    laid_out = lay_out(analysis, range_name)
    with stage("Explaining each event"):
        return replace(laid_out, events=explained(laid_out.events, analysis.context(analysis.scope(range_name))))


def timeline_view(analysis: Analysis, range_name: str | None) -> TimelineView:
    report = timeline_report(analysis, range_name)
    contexts = analysis.contexts(range_name)
    ranking = analysis.ranking(contexts)
    focus = contexts.focus.scope
    laid_out = lay_out_explained(analysis, range_name)
    first_step = int(focus.opens.recorded.min())
    window = window_around(laid_out.events.columns["start"], first_step, MOST_EVENTS, MOST_EVENTS // _LEAD_IN_ONE_OF)
    with stage("Replaying each fix"):
        highlights = tuple(highlight(entry, ranking, window) for entry in ranking.entries)
    critical = activities_on(analysis.graph.program, contexts.whole.scope.pooled_path)
    gaps = host_gaps(contexts.whole)
    return TimelineView(
        report=report,
        laid_out=laid_out,
        highlights=highlights,
        overlap=overlap(analysis, range_name),
        critical_ns_by_name={work.name: work.ns for work in critical},
        window=window,
        home=focus.window.hull,
        side_views=side_views(analysis, range_name, gaps),
        gaps=gaps,
        counters=counter_tracks(analysis.trace),
    )


def window_around(start: Times, moment: int, most: int, lead_in: int) -> tuple[int, int] | None:
    """Return the first and the last of `most` starts, of which `lead_in` come before a moment. None means all fit."""
    if len(start) <= most:
        return None
    times = np.sort(start)
    first = int(np.clip(np.searchsorted(times, moment) - lead_in, 0, len(times) - most))
    return int(times[first]), int(times[first + most - 1])
