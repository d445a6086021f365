"""Turns what a search knows, whenever it stops, into a trial's result."""

import math
import statistics
from collections import Counter
from dataclasses import replace

from gpuwhy.experiments.changes.notes import failure
from gpuwhy.experiments.changes.pasting import edits_of
from gpuwhy.experiments.runs.warm_steps import late_pause
from gpuwhy.experiments.trial.attempts import AGAINST, Attempt
from gpuwhy.experiments.trial.comparing import Comparison, Sample, chained, step_time, widened
from gpuwhy.experiments.trial.measuring import Setup
from gpuwhy.experiments.trial.results import (
    BestCombination,
    Ending,
    Measurement,
    OneOffCost,
    StepTime,
    Trial,
    TriedChange,
)
from gpuwhy.experiments.trial.search import Search
from gpuwhy.platforms.program_names import program_name
from gpuwhy.support.thresholds import Threshold

# A change has a one-off cost if it lengthens the start by this share, and by two seconds. This is a judgement:
# importing PyTorch alone takes a second more in one run than in another.
_NOTABLE_START_UP: Threshold[float] = 0.25
_LEAST_START_UP_NS = 2e9


def summary(search: Search, ending: Ending, reason: str = "") -> Trial:
    original = search.original
    assert original.diagnosis
    steps = original.samples[0].steps
    kept = search.kept
    while kept and not kept[-1].is_sound:
        kept = kept[:-1]
    # A guess that was passed over is no loss worth a row.
    untried = [attempt for attempt in search.untried if not attempt.proposal.is_a_guess]
    tried = [_tried(attempt, kept, ending) for attempt in (*search.attempts, *untried)]
    shown = {name for change in tried for name in change.names}
    has_finished = ending in ("done", "out-of-time")
    passed_over = [change.name for change in search.asked if change.name not in shown and has_finished]
    return Trial(
        program=program_name(original.command),
        unit=steps.unit,
        step_source=steps.source,
        baseline=step_time(original.samples),
        baseline_peak_bytes=original.peak_bytes,
        is_diagnosed=original.diagnosis.analysis is not None,
        changes=(*tried, *(_inapplicable(name, search.best) for name in passed_over)),
        best=_best(kept, search.confirmation if kept == search.kept else None) if kept else None,
        runs=len(search.measurer.history),
        seconds=round(search.measurer.seconds, 1),
        ending=ending,
        reason=reason,
        total_steps=_total_steps(search),
    )


def _total_steps(search: Search) -> int | None:
    """Return the program's length, if a run reached its end. The user's own command may have another length."""
    setups = {setup for setup in search.measurer.history if not setup.is_users_own}
    return max((one.steps.total for setup in setups for one in setup.samples if one.steps.total), default=None)


def _tried(attempt: Attempt, kept: list[Attempt], ending: Ending) -> TriedChange:
    is_kept = attempt in kept and all(one in kept[-1].setup.made for one in attempt.proposal.made)
    if attempt.settled:
        attempt = replace(attempt, settled=widened(attempt.settled, attempt.setup.samples))
    comparison = attempt.comparison
    measured = _measurement(comparison, attempt.base, [attempt.setup]) if comparison else None
    predicted = None
    if shares := attempt.proposal.predicted:
        before_ns = measured.before_ns if measured else step_time(attempt.base.samples).ns
        predicted = StepTime(*(round(before_ns * (1 - share)) for share in (shares.likely, shares.high, shares.low)))
    return TriedChange(
        names=attempt.proposal.names,
        on_top_of=attempt.base.names,
        outcome=attempt.outcome,
        reason=_reason(attempt, ending),
        is_kept=is_kept,
        predicted=predicted,
        measured=measured,
        missed=bool(predicted and measured and attempt.is_sound and _lie_apart(predicted, measured.step)),
        results=attempt.results,
    )


def _inapplicable(name: str, best: Setup) -> TriedChange:
    reason = "It does not apply to this program, or is on already."
    return TriedChange((name,), best.names, "not-applied", reason, False, None, None, False, None)


def _lie_apart(first: StepTime, second: StepTime) -> bool:
    return first.high_ns < second.low_ns or second.high_ns < first.low_ns


def _reason(attempt: Attempt, ending: Ending) -> str:
    setup = attempt.setup
    if setup.failure:
        return setup.failure.reason
    if not setup.runs:
        return "" if ending == "interrupted" else "The budget had no room for it."
    if not setup.samples:
        return "The budget ended before its steps were timed."
    if attempt.comparison is None:
        return f"It is timed by the {setup.samples[0].steps.unit}, and the baseline is not."
    if attempt.is_refuted:
        return "Fresh runs did not confirm its gain."
    if attempt.outcome == "not-applied":
        return next(filter(None, (failure(setup.runs[0], name) for name in attempt.proposal.names)), "")
    source, base_source = (one.samples[0].steps.source for one in (setup, attempt.base))
    if source != base_source:
        return f"It is timed by {source}, and its base by {base_source}. Check that their steps do the same work."
    return ""


def _best(kept: list[Attempt], confirmation: Comparison | None) -> BestCombination:
    last = kept[-1]
    results = last.results
    assert results and last.setup.diagnosis
    comparison = confirmation or chained([widened(one.settled, one.setup.samples) for one in kept if one.settled])
    return BestCombination(
        names=last.setup.names or (AGAINST,),
        measured=_measurement(comparison, last.original, [one.setup for one in kept]),
        is_confirmed=confirmation is not None,
        results=results,
        edits=edits_of([one.change for one in last.setup.made], last.setup.diagnosis),
        late_pause_step=_late_pause_step(last.setup),
    )


def _late_pause_step(setup: Setup) -> int | None:
    """Return the step in which most runs paused, as for a second compilation. A busy host's pauses fall anywhere."""
    step, count = Counter(late_pause(sample.steps) for sample in setup.samples).most_common(1)[0]
    return step if count > max(len(setup.samples) / 2, 1) else None


def _measurement(comparison: Comparison, base: Setup, stages: list[Setup]) -> Measurement:
    """Measure the last of these setups, each of which was made on top of the one before it."""
    one_off = _one_off(base, stages, comparison.before_ns - comparison.after_ns if comparison.is_gain else 0)
    return Measurement(round(comparison.before_ns), comparison.step, comparison.runs, stages[-1].peak_bytes, one_off)


def _one_off(base: Setup, stages: list[Setup], saving_ns: float) -> OneOffCost | None:
    usual_ns = statistics.median(sample.steps.one_off_ns for sample in base.samples)

    def extra_ns(sample: Sample) -> int:
        return max(round(sample.steps.one_off_ns - usual_ns), 0)

    first, *later = map(extra_ns, stages[-1].samples)
    if stages[-1].compiles:
        # The last stage finds the code of earlier ones in the compiler's cache, which a first start does not.
        first = max(extra_ns(stage.samples[0]) for stage in stages if stage.compiles)
    if first < max(_NOTABLE_START_UP * usual_ns, _LEAST_START_UP_NS):
        return None
    later_ns = round(statistics.median(later)) if later else None

    def repaid(ns: int | None) -> int | None:
        return math.ceil(ns / saving_ns) if saving_ns and ns is not None else None

    return OneOffCost(first, later_ns, repaid(first), repaid(later_ns))
