"""Everything that the page says, in the command line's words."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from gpuwhy.answers.timeline.counter_tracks import CounterTracks
from gpuwhy.answers.timeline.events import EVENT_KINDS
from gpuwhy.answers.timeline.highlights import Highlight
from gpuwhy.answers.timeline.host_gaps import HostGaps
from gpuwhy.answers.timeline.view import LaidOutEvents, TimelineView
from gpuwhy.columns.arrays import distinct, is_among, take
from gpuwhy.columns.types import NULL
from gpuwhy.output.html.blocks import blocks_of
from gpuwhy.output.html.comparison import comparison_content
from gpuwhy.output.html.packing import pack
from gpuwhy.output.html.panel import panel_content
from gpuwhy.output.html.side_views import side_views_content
from gpuwhy.output.html.timeline_data import TimelineData
from gpuwhy.output.terminal import report_text, verdict_text
from gpuwhy.output.terminal.finding_text import saving_phrase
from gpuwhy.output.terminal.overlap_text import show_overlap
from gpuwhy.output.terminal.path_text import CATEGORY_NAMES
from gpuwhy.output.terminal.quality_text import damage_sentence
from gpuwhy.output.terminal.screen import printable
from gpuwhy.output.terminal.withheld_text import withheld_sentences
from gpuwhy.platforms.api_names import plain_function
from gpuwhy.platforms.kernel_names import short_name
from gpuwhy.support.units import duration

_LONGEST_NAME = 600
_LONGEST_LABEL = 80
_NS_PER_MS = 1_000_000
# The page has a finding's words. Its place would add full paths to a file that gets sent around.
_UNSHOWN_KEYS = ("facts", "place")
_CODE_KEYS = ("before", "after")


def content_of(view: TimelineView) -> dict[str, Any]:
    report = view.report
    start = view.laid_out.events.columns["start"]
    timeline = TimelineData(view.laid_out.events, view.laid_out.tracks, view.window)
    instances, unit = verdict_text.per_instance(report)
    path = (report.scope.steady_state or report).critical_path
    has_copies = bool(view.overlap.directions)
    return viewer_content(view.laid_out, timeline, view.gaps, view.counters) | {
        "verdict": [block["text"] for block in blocks_of(lambda screen: verdict_text.show_verdict(screen, report))],
        "pathTitle": report_text.path_heading(unit),
        "path": [
            {"category": category, "label": CATEGORY_NAMES[category], "ns": time / instances}
            for category, time in sorted(path.items(), key=lambda item: -item[1])
            if time
        ],
        "findingsTitle": report_text.findings_heading(report),
        "findings": [finding_content(highlight, unit, timeline) for highlight in view.highlights],
        "notes": [
            *report_text.closing_notes(report),
            *withheld_sentences(report),
            *map(damage_sentence, report.quality),
        ],
        "windowNote": _window_note(timeline, len(start)),
        "overlap": blocks_of(lambda screen: show_overlap(screen, view.overlap, "")) if has_copies else [],
        "sideViews": side_views_content(view, timeline),
        "home": view.home if len(timeline) else timeline.span,
    }


def viewer_content(
    laid_out: LaidOutEvents, timeline: TimelineData, gaps: HostGaps, counters: Sequence[CounterTracks] = ()
) -> dict[str, Any]:
    """Return all that the timeline and an event's panel need."""
    names, labels = _names_and_labels(laid_out)
    return {
        "names": names,
        "labels": labels,
        "kinds": EVENT_KINDS,
        "timeline": timeline.packed(gaps, counters),
        "panel": panel_content(laid_out, timeline.number),
    }


def _names_and_labels(laid_out: LaidOutEvents) -> tuple[list[str], list[str]]:
    """Return each string in full and in short. One that no event refers to, such as a frame's path, is left empty."""
    columns = laid_out.events.columns

    def names_of(*kinds: str) -> set[int]:
        return set(distinct(columns["name"][is_among(columns["kind"], [*map(EVENT_KINDS.index, kinds)])]).tolist())

    functions = names_of("call")
    ranges = names_of("annotation", "operator", "python_frame")
    used = {*distinct(columns["name"]).tolist(), *distinct(columns["source"]).tolist()}
    names = [printable(text[:_LONGEST_NAME]) if index in used else "" for index, text in enumerate(laid_out.strings)]

    def label(index: int, name: str) -> str:
        if index in functions:
            return plain_function(name)
        if index in ranges or not name:
            return name
        # A name that has been cut no longer parses.
        return printable(short_name(laid_out.strings[index], _LONGEST_LABEL))

    return names, [label(index, name) for index, name in enumerate(names)]


def _window_note(timeline: TimelineData, total: int) -> str:
    if not timeline.window:
        return ""
    start, end = map(duration, timeline.window)
    return (
        f"Single events are shown from {start} to {end}: {len(timeline):,} of {total:,}. Elsewhere each track "
        "shows only how busy it was. Choose another part with --window."
    )


def finding_content(highlight: Highlight, unit: str, timeline: TimelineData) -> dict[str, Any]:
    """A finding that has no call on the page gets the `worst` NULL, the whole page as its focus, and a note."""
    finding = highlight.finding
    marked = take(timeline.number, np.union1d(highlight.calls, [highlight.worst]))
    worst = NULL if highlight.worst == NULL else int(timeline.number[highlight.worst])
    is_shown = worst != NULL
    keys = {key: value for key, value in asdict(finding).items() if key not in _UNSHOWN_KEYS}
    comparison = highlight.after if is_shown else None
    return {
        **{key: printable(value) if isinstance(value, str) else value for key, value in keys.items()},
        **{key: "\n".join(map(printable, keys[key].split("\n"))) for key in _CODE_KEYS},
        "saving": "" if finding.is_minor else saving_phrase(finding, unit),
        "worst": worst,
        "focus": highlight.focus if is_shown else timeline.window or timeline.span,
        "elsewhere": "" if is_shown else _elsewhere_note(highlight.focus),
        "calls": pack(marked[marked != NULL], steps=True),
        "predicted": comparison_content(finding, comparison, unit, timeline) if comparison else None,
    }


def _elsewhere_note(focus: tuple[int, int]) -> str:
    start_ms, end_ms = max(focus[0] // _NS_PER_MS, 0), focus[1] // _NS_PER_MS + 1
    return (
        "It lies outside the part of the trace that this page shows event by event. To see it, write the page again "
        f"with --window {start_ms}ms:{end_ms}ms."
    )
