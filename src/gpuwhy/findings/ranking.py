"""Runs every detector, predicts what each fix saves, and keeps what is worth saying."""

from collections.abc import Container
from dataclasses import dataclass

from gpuwhy.causes.lookup import event_id
from gpuwhy.findings.context import Context, Problem
from gpuwhy.findings.kinds import ALWAYS_LISTED, DETECTORS
from gpuwhy.findings.location import place_of_calls
from gpuwhy.replay.predict import Edit, Prediction, prediction_from

WORTH_FIXING = 0.02
_WORTH_FIXING_AFTERWARDS = 0.1


@dataclass(frozen=True)
class Finding:
    """One problem, however often it repeats. Times are totals over what `baseline_ns` covers."""

    kind: str
    saving_ns: int
    low_ns: int
    high_ns: int
    saving_after_others_ns: int
    baseline_ns: int
    instances: int
    is_minor: bool
    title: str
    evidence: str
    where: str | None
    count: int
    event: str
    advice: str
    before: str
    after: str
    assumption: str


@dataclass(frozen=True)
class Ranking:
    findings: tuple[Finding, ...]
    saving_together_ns: int


def problems_in(context: Context, whole: Context) -> dict[str, Problem]:
    """`whole` is the scope asked for, and `case` its steady state where it has one."""
    wanted = {kind: detect for kind, detect in DETECTORS.items() if context is whole or kind != "cold-start"}
    return {kind: found for kind, detect in wanted.items() if (found := detect(context)) and found.is_plausible}


def rank(context: Context, whole: Context, problems: dict[str, Problem]) -> Ranking:
    replayer = context.replayer
    # What people ask about is looked for in start-up too.
    outside = [kind for kind in reversed(ALWAYS_LISTED) if kind not in problems and context is not whole]
    at_the_start = [_minor(whole, kind, problem) for kind in outside if (problem := DETECTORS[kind](whole))]

    def fixing(kinds: Container[str]) -> list[Edit]:
        return [problem.edit for kind, problem in problems.items() if kind in kinds and problem.edit]

    def wall_with(kinds: Container[str]) -> int:
        return replayer.wall(context.scope, fixing(kinds))

    baseline, alone = wall_with([]), {kind: wall_with([kind]) for kind in problems}
    worthwhile = {kind for kind in problems if baseline - alone[kind] >= WORTH_FIXING * baseline > 0}
    # One problem can hide another: a pageable copy blocks whatever stream it is in. Two fixes can also stand in for
    # each other, so those that add too little leave one at a time, the least specific first.
    kept = frozenset(worthwhile | (set(problems) - set(ALWAYS_LISTED)))
    for kind in [kind for kind in reversed(problems) if kind in kept - worthwhile]:
        if not wall_with(kept - {kind}) - wall_with(kept) >= _WORTH_FIXING_AFTERWARDS * wall_with(kept) > 0:
            kept -= {kind}
    together = wall_with(kept)
    afterwards = {kind: wall_with(kept - {kind}) - together for kind in kept}

    listed = [kind for kind in problems if kind in kept or kind in ALWAYS_LISTED]
    major = [kind for kind in listed if kind in kept]
    predictions = dict(zip(major, replayer.predict(context.scope, [fixing([kind]) for kind in major]), strict=True))
    findings = [
        _finding(context, kind, problems[kind], predictions[kind], afterwards[kind])
        if kind in kept
        else _minor(context, kind, problems[kind])
        for kind in listed
    ]
    findings.sort(key=lambda finding: (-finding.saving_ns, -finding.saving_after_others_ns))
    return Ranking((*findings, *at_the_start), max(baseline - together, 0))


def _minor(context: Context, kind: str, problem: Problem) -> Finding:
    """What is listed only because people ask about it has no doubt of its own, and gets the range of the noise."""
    baseline, fixed = (
        context.replayer.wall(context.scope, edits) for edits in ([], [problem.edit] if problem.edit else [])
    )
    return _finding(context, kind, problem, prediction_from([baseline], [fixed]), None)


def _finding(context: Context, kind: str, problem: Problem, prediction: Prediction, afterwards: int | None) -> Finding:
    """One with no saving `afterwards` is minor."""
    advice = problem.advice.get(context.dialect, problem.advice["cuda"])
    saving = max(prediction.saving_ns, 0)
    return Finding(
        kind=kind,
        saving_ns=saving,
        low_ns=max(prediction.saving_low_ns, 0),
        high_ns=min(max(prediction.saving_high_ns, 0), prediction.baseline_ns),
        saving_after_others_ns=saving if afterwards is None else max(afterwards, 0),
        baseline_ns=prediction.baseline_ns,
        instances=len(context.scope),
        is_minor=afterwards is None,
        title=problem.title,
        evidence=problem.evidence,
        where=(place_of_calls(context, problem.calls) if problem.where is None else problem.where) or None,
        count=len(problem.calls),
        event=event_id(context.program, problem.worst),
        advice=advice.text,
        before=advice.before,
        after=advice.after,
        assumption=problem.assumption,
    )
