"""The time that a run would take after some changes."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.bottleneck import Limit, limit_of
from gpuwhy.answers.summary_log import require_timeline
from gpuwhy.causes import lookup
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.categories import Category
from gpuwhy.causes.path import by_category
from gpuwhy.causes.scope import Scope, annotation_counts, select
from gpuwhy.causes.steps import steady_state
from gpuwhy.findings.context import DEFAULT_STREAMS, Context
from gpuwhy.findings.kinds import DETECTORS
from gpuwhy.replay.faster import faster_activities, faster_range
from gpuwhy.replay.machine import machine_of
from gpuwhy.replay.predict import Edit, Replayer, instance_times
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace

_MOST_STREAMS = 128
_SLOWEST_FACTOR = 1e-3


@dataclass(frozen=True)
class InstanceTime:
    baseline_ns: int
    predicted_ns: int


@dataclass(frozen=True)
class SteadyPrediction:
    steps: int
    baseline_ns: int
    predicted_ns: int
    low_ns: int
    high_ns: int


@dataclass(frozen=True)
class WhatIf:
    """The baseline is the recorded time less the cost of tracing. `limit` and `critical_path` are those afterwards."""

    range: str | None
    recorded_ns: int
    baseline_ns: int
    predicted_ns: int
    low_ns: int
    high_ns: int
    assumptions: tuple[str, ...]
    not_found: tuple[str, ...]
    instances: tuple[InstanceTime, ...]
    steady_state: SteadyPrediction | None
    limit: Limit
    critical_path: dict[str, int]


@stage("Replaying the run")
def whatif(
    trace: Trace,
    *,
    fix: str | Iterable[str] = (),
    faster: Mapping[str, float] | None = None,
    range: str | None = None,
    link_gbps: float | None = None,
    streams: int = DEFAULT_STREAMS,
) -> WhatIf:
    """`fix` names kinds of findings. `faster` maps kernels or ranges to factors, where 2 halves the time."""
    kinds, faster = {fix} if isinstance(fix, str) else set(fix), faster or {}
    _validate(kinds, faster, link_gbps, streams)
    require_timeline(trace, "A prediction")
    graph = build_graph(trace)
    scope, replayer = select(graph, range), Replayer(graph, machine_of(graph.program, link_gbps))
    edits, assumptions, not_found = _edits(Context(scope, replayer, streams), kinds, faster)
    before = instance_times(scope, replayer.replay([], scope=scope))
    timeline = replayer.replay(edits, scope=scope)
    (prediction,) = replayer.predict(scope, [edits])
    times = zip(before.tolist(), instance_times(scope, timeline).tolist(), strict=True)
    path = limiting = scope.critical_path(timeline, pooled=True)

    steady = None
    if range is None and (steps := steady_state(graph)):
        step_edits = _edits(Context(steps, replayer, streams), kinds, faster)[0]
        step_timeline = replayer.replay(step_edits, scope=steps)
        (found,) = replayer.predict(steps, [step_edits])
        steady = SteadyPrediction(len(steps), found.baseline_ns, found.predicted_ns, found.low_ns, found.high_ns)
        limiting = steps.critical_path(step_timeline, pooled=True)

    if (graph.program.activity_category[scope.activities] == Category.COMMUNICATION).any():
        assumptions.append(
            "collectives take as long as they did, though they also wait for ranks that this trace lacks"
        )
    measured = replayer.machine.tracing_source == "calibration"
    assumptions.append(f"tracing cost what {'was calibrated' if measured else 'it typically does'}")
    return WhatIf(
        range=range,
        recorded_ns=scope.wall_ns,
        baseline_ns=prediction.baseline_ns,
        predicted_ns=prediction.predicted_ns,
        low_ns=prediction.low_ns,
        high_ns=prediction.high_ns,
        assumptions=tuple(assumptions),
        not_found=tuple(not_found),
        instances=() if range is None else tuple(InstanceTime(*pair) for pair in times),
        steady_state=steady,
        limit=limit_of(graph.program, limiting),
        critical_path=by_category(path),
    )


def _validate(kinds: set[str], faster: Mapping[str, float], link_gbps: float | None, streams: int) -> None:
    for kind in sorted(kinds - DETECTORS.keys()):
        raise GpuwhyError(f"There is no finding '{kind}'. Choose from {', '.join(sorted(DETECTORS))}.")
    for name, factor in faster.items():
        if not factor >= _SLOWEST_FACTOR:
            raise GpuwhyError(
                f"The factor for {name} is {factor:g}. Give one of {_SLOWEST_FACTOR} or more; 2 halves the time."
            )
    if link_gbps is not None and not (link_gbps > 0 and math.isfinite(link_gbps)):
        raise GpuwhyError(f"The link speed is {link_gbps:g}. Give GB/s above 0, such as 25.")
    if not 1 <= streams <= _MOST_STREAMS:
        raise GpuwhyError(f"The number of streams is {streams}. Give one from 1 to {_MOST_STREAMS}.")


def _edits(context: Context, kinds: set[str], faster: Mapping[str, float]) -> tuple[list[Edit], list[str], list[str]]:
    edits, assumptions, not_found = [], [], []
    for kind in (kind for kind in DETECTORS if kind in kinds):
        if problem := DETECTORS[kind](context):
            edits += [problem.edit] if problem.edit else []
            assumptions.append(f"{kind}: {problem.assumption}")
        else:
            not_found.append(kind)
    edits += [_faster(context.scope, name, factor) for name, factor in faster.items()]
    assumptions += [
        f"{name} runs {factor:g} times as fast, and nothing else changes" for name, factor in faster.items()
    ]
    return edits, assumptions, not_found


def _faster(scope: Scope, name: str, factor: float) -> Edit:
    program, ranges = scope.graph.program, annotation_counts(scope.graph)
    if name in ranges and not lookup.activities_named(program, name, exactly=True).any():
        return faster_range(select(scope.graph, name), factor)
    if (rows := lookup.activities_named(program, name)).any():
        return faster_activities(np.flatnonzero(rows), factor)
    raise GpuwhyError(
        f"No kernel or range matches '{name}'. {lookup.suggestion(name, [*lookup.activity_names(program), *ranges])}"
    )
