"""Everything that the page says, in the command line's words."""

import io
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from gpuwhy.answers.common import activities_on
from gpuwhy.answers.explain.activity import CAUSES
from gpuwhy.answers.explain.call import WAIT_REASONS
from gpuwhy.answers.overlap.overlap import overlap
from gpuwhy.answers.report.report import Report, contexts_of, report_on
from gpuwhy.answers.timeline.after import after_fixing, around_worst
from gpuwhy.answers.timeline.events import KINDS, LAUNCHES, events_of
from gpuwhy.answers.timeline.tracks import tracks_of
from gpuwhy.findings.context import Context
from gpuwhy.findings.kinds import DETECTORS
from gpuwhy.findings.ranking import WORTH_FIXING
from gpuwhy.output.html.packing import pack
from gpuwhy.output.html.timeline_data import MOST_EVENTS, TimelineData, window_around
from gpuwhy.output.terminal import report_text
from gpuwhy.output.terminal.explain_text import HELD_BY, WHY_IT_WAITS
from gpuwhy.output.terminal.overlap_text import show_overlap
from gpuwhy.output.terminal.path_text import CATEGORY_NAMES
from gpuwhy.output.terminal.screen import Screen, printable
from gpuwhy.platforms.names import plain_function, short_name
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.units import duration
from gpuwhy.trace.model import Trace

_LONGEST_NAME = 600
_NO_WRAPPING = 10_000


def _lines(show: Callable[[Screen], None], width: int = _NO_WRAPPING) -> list[str]:
    screen = Screen(io.StringIO(), suggests_commands=False)
    screen.width = width
    show(screen)
    return screen.text().split("\n")


def content_of(trace: Trace, range_name: str | None, window: tuple[int, int] | None) -> dict[str, Any]:
    context, whole = contexts_of(trace, range_name)
    report, events = report_on(context, whole), events_of(whole)
    start = events.columns["start"]
    timeline = TimelineData(
        events, tracks_of(context.program), window or window_around(start, context.scope.opens.recorded.min())
    )
    if window and len(timeline) > MOST_EVENTS:
        raise GpuwhyError(f"That window has {len(timeline):,} events, and a page holds {MOST_EVENTS:,}. Narrow it.")
    instances, unit = report_text.instances_of(report)
    steady, strings = report.scope.steady_state, [printable(text[:_LONGEST_NAME]) for text in context.program.strings]
    path = steady.critical_path if steady else report.critical_path
    index = {text: number for number, text in enumerate(context.program.strings)}
    critical = {work.name: work.ns for work in activities_on(context.program, whole.scope.pooled_path)}
    shown = context.scope.window(context.graph.time)
    is_function = np.isin(np.arange(len(strings)), context.program.calls.name)
    is_range = np.isin(np.arange(len(strings)), trace.ranges.name)
    return {
        "verdict": _lines(lambda screen: report_text.show_verdict(screen, report)),
        "pathTitle": f"Where the time{' of' + unit if unit else ''} went",
        "path": [
            {"category": category, "label": CATEGORY_NAMES[category], "ns": time / instances}
            for category, time in sorted(path.items(), key=lambda item: -item[1])
            if time
        ],
        "findingsTitle": report_text.findings_heading(report),
        "findings": _findings(report, context, whole, timeline),
        "notes": [*report_text.closing_notes(report), *(f"{d.meaning} ({d.count:,})." for d in report.quality)],
        "windowNote": _window_note(timeline, len(start)),
        "overlap": _lines(lambda screen: show_overlap(screen, overlap(trace, range=range_name), ""), 84),
        "calls": [asdict(total) | {"name": index[total.name]} for total in report.api_calls],
        "activities": [
            asdict(total) | {"name": index[total.name], "critical_ns": critical.get(total.name, 0)}
            for total in report.activities
        ],
        "names": strings,
        "labels": [
            plain_function(text) if function else text if ranged else short_name(text, 80)
            for text, function, ranged in zip(strings, is_function, is_range, strict=True)
        ],
        "kinds": KINDS,
        "launches": LAUNCHES,
        "whyItWaits": [WHY_IT_WAITS[reason] for reason in WAIT_REASONS],
        "heldBy": [HELD_BY[cause] for cause in CAUSES],
        "home": (int(shown.start[0]), int(shown.end[-1])) if len(timeline) else timeline.span,
        "timeline": timeline.packed(),
    }


def _window_note(timeline: TimelineData, total: int) -> str:
    if not timeline.window:
        return ""
    start, end = map(duration, timeline.window)
    return (
        f"Single events are shown from {start} to {end}: {len(timeline):,} of {total:,}. Elsewhere each track "
        "shows only how busy it was. Choose another part with --window."
    )


def _findings(report: Report, context: Context, whole: Context, timeline: TimelineData) -> list[dict[str, Any]]:
    unit, found = report_text.instances_of(report)[1], []
    major = {finding.kind for finding in report.findings if not finding.is_minor}
    for finding in report.findings:
        # What the steady state does not have was found in the whole scope.
        own = (
            context if finding.baseline_ns == report.baseline_ns and finding.instances == len(context.scope) else whole
        )
        if not (problem := DETECTORS[finding.kind](own)):
            continue
        after = None
        if not finding.is_minor:
            needs_others = finding.saving_ns < WORTH_FIXING * finding.baseline_ns
            problems = [DETECTORS[k](own) for k in DETECTORS if k == finding.kind or (needs_others and k in major)]
            after = timeline.packed_after(after_fixing(own, problem, [p.edit for p in problems if p and p.edit]))
        marked = timeline.number[np.union1d(problem.calls, [problem.worst])]
        shown = {
            "saving": "" if finding.is_minor else report_text.saving_phrase(finding, unit),
            "worst": int(timeline.number[problem.worst]),
            "focus": around_worst(own, problem),
            "calls": pack(marked[marked >= 0], steps=True),
            "predicted": after,
        }
        found.append({key: printable(v) if isinstance(v, str) else v for key, v in asdict(finding).items()} | shown)
    return found
