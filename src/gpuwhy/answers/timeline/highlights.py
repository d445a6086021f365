"""Where each finding shows on the timeline, and what its fix is compared with."""

from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.answers.timeline.after import PredictedEvents, around_worst, predicted_events, recorded_turn, typical_call
from gpuwhy.columns.types import NULL, Rows
from gpuwhy.findings.context import Context
from gpuwhy.findings.finding import Finding, adds_up, pays_alone
from gpuwhy.findings.ranking import Ranked, Ranking
from gpuwhy.replay.predict import Edit

# The recording stands for the run without a fix if tracing changed that run by at most this share of the saving.
_SLIGHT_TRACING = 0.05


@dataclass(frozen=True, eq=False)
class Comparison:
    """These are the timelines without a fix and with it, whose times differ by the saving that its finding states.

    Both have the `other_fixes`, which are kinds. `before` is None where the recording can stand for it. The three times
    are totals over the finding's scope, and `focus` is the most typical instance that has the problem.
    """

    before: PredictedEvents | None
    after: PredictedEvents
    other_fixes: tuple[str, ...]
    recorded_ns: int
    before_ns: int
    after_ns: int
    focus: tuple[int, int]


@dataclass(frozen=True, eq=False)
class Highlight:
    """This is where a finding shows on the timeline. `after` compares it with its fix, unless it is minor.

    If none of its calls is in the part of the trace that is shown, `worst` is NULL and there is no comparison.
    """

    finding: Finding
    calls: Rows
    worst: int
    focus: tuple[int, int]
    after: Comparison | None


def located(entry: Ranked, window: tuple[int, int] | None) -> Highlight:
    """Place a finding at its worst call, or if that is outside the window, at the longest one inside."""
    context, problem = entry.context, entry.problem
    shown = _calls_within(entry, window)
    if not len(shown):
        return Highlight(entry.finding, problem.calls, NULL, around_worst(context, problem), None)
    if shown[0] != problem.worst:
        calls = context.program.calls
        time = calls.end[shown] - calls.start[shown] + context.graph.host_gap[shown]
        problem = replace(problem, worst=int(shown[np.argmax(time)]))
    return Highlight(entry.finding, problem.calls, problem.worst, around_worst(context, problem), None)


def highlight(entry: Ranked, ranking: Ranking, window: tuple[int, int] | None) -> Highlight:
    """Place a finding, and compare the timelines with its fix and without."""
    placed = located(entry, window)
    if entry.finding.is_minor or placed.worst == NULL:
        return placed
    return replace(placed, after=_comparison(entry, ranking, _calls_within(entry, window)))


def _calls_within(entry: Ranked, window: tuple[int, int] | None) -> Rows:
    """Return the problem's calls that start in the window. Its worst comes first, if that is among them."""
    calls = np.concatenate([[entry.problem.worst], entry.problem.calls])
    start = entry.context.program.calls.start[calls]
    return calls[(start >= window[0]) & (start <= window[1])] if window else calls


def _comparison(entry: Ranked, ranking: Ranking, calls: Rows) -> Comparison:
    """A fix that pays only after the others is compared with those, as its saving is."""
    context, finding = entry.context, entry.finding
    others = []
    if finding.basis != "bound" and not pays_alone(finding):
        left_out = (finding.kind, finding.alternative_to)
        others = [one for one in ranking.entries if adds_up(one.finding) and one.finding.kind not in left_out]
    edits_before, edits_after = _edits(context, others), _edits(context, [*others, entry])
    before_ns, after_ns = (context.replayer.wall(context.scope, edits) for edits in (edits_before, edits_after))
    is_like_recording = not others and abs(context.scope.wall_ns - before_ns) <= _SLIGHT_TRACING * finding.saving_ns
    time_before = context.graph.time if is_like_recording else context.replayer.replay(edits_before).time
    time_after = context.replayer.replay(edits_after).time
    call = typical_call(context, calls, [time_before, time_after])
    before = None if is_like_recording else predicted_events(context, call, time_before)
    return Comparison(
        before=before,
        after=predicted_events(context, call, time_after),
        other_fixes=tuple(one.finding.kind for one in others),
        recorded_ns=context.scope.wall_ns,
        before_ns=before_ns,
        after_ns=after_ns,
        focus=before.focus if before else recorded_turn(context, call),
    )


def _edits(context: Context, entries: list[Ranked]) -> list[Edit]:
    """Return the edits of some findings in the order in which the ranking replays them."""
    edits = {one.finding.kind: one.problem.edit for one in entries}
    return [edit for kind in context.kinds if (edit := edits.get(kind))]
