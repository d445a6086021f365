"""Baselines and predictions for a scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.scope import Scope
from gpuwhy.replay.lags import Lags, recorded_lags
from gpuwhy.replay.machine import Machine
from gpuwhy.replay.plan import Lean, Plan
from gpuwhy.replay.tracing import cost_between_calls, remove_tracing, untraced_share
from gpuwhy.trace.arrays import Array

Edit = Callable[[Plan], None]
# Runs of one program differ by about this much, and no edit is modelled more finely.
_NOISE = 0.02


@dataclass(frozen=True)
class Prediction:
    baseline_ns: int
    predicted_ns: int
    low_ns: int
    high_ns: int
    saving_low_ns: int
    saving_high_ns: int

    @property
    def saving_ns(self) -> int:
        return self.baseline_ns - self.predicted_ns


class Replayer:
    def __init__(self, graph: Graph, machine: Machine) -> None:
        self.graph, self.machine = graph, machine
        self._untraced: Plan | None = None
        self._baselines: dict[tuple[Scope, Lean], int] = {}

    @cached_property
    def lags(self) -> Lags:
        return recorded_lags(self.graph)

    @cached_property
    def _tracing_between_calls(self) -> Array:
        return cost_between_calls(self.graph, self.machine.costs)

    def untraced_share_of_gaps(self, calls: Array) -> Array:
        return untraced_share(self.graph.host_gap[calls], self._tracing_between_calls[calls])

    def as_recorded(self, lean: Lean = Lean.LIKELY) -> Plan:
        return Plan(self.graph, self.lags, self.machine.costs, lean)

    def replay(self, edits: Sequence[Edit], lean: Lean = Lean.LIKELY) -> Timeline:
        """The run without its tracer, and with the edits made in order."""
        return self._edited(edits, lean).run()

    def untraced(self, lean: Lean = Lean.LIKELY) -> Plan:
        """Only to be copied."""
        if not self._untraced or self._untraced.lean is not lean:
            self._untraced = None  # one at a time, for their size
            plan = self.as_recorded(lean)
            remove_tracing(plan, self._tracing_between_calls)
            self._untraced = plan
        return self._untraced

    def _edited(self, edits: Sequence[Edit], lean: Lean) -> Plan:
        plan = self.untraced(lean).copy()
        for edit in edits:
            edit(plan)
        return plan

    def wall(self, scope: Scope, edits: Sequence[Edit], lean: Lean = Lean.LIKELY) -> int:
        if edits:
            return scope.window(self._edited(edits, lean).into_times()).length
        if (scope, lean) not in self._baselines:
            self.measure_baselines([scope], lean)
        return self._baselines[scope, lean]

    def measure_baselines(self, scopes: Sequence[Scope], lean: Lean = Lean.LIKELY) -> None:
        """One replay serves several scopes."""
        time = self._edited([], lean).into_times()
        self._baselines |= {(scope, lean): scope.window(time).length for scope in scopes}

    def predict(self, scope: Scope, edits: Sequence[Edit], likely_ns: int | None = None) -> Prediction:
        """`likely_ns` spares a replay where the caller has made it already."""
        return self.predict_each(scope, [(edits, self.wall(scope, edits) if likely_ns is None else likely_ns)])[0]

    def predict_each(self, scope: Scope, changes: Sequence[tuple[Sequence[Edit], int]]) -> list[Prediction]:
        """For edits and their likely times. Each lean is finished before the next, which has a plan of its own."""
        baselines, walls = [self.wall(scope, [])], [[likely] for _, likely in changes]
        for lean in (Lean.FAST, Lean.SLOW) if changes else ():
            baselines.append(self.wall(scope, [], lean))
            for (edits, _), times in zip(changes, walls, strict=True):
                times.append(self.wall(scope, edits, lean))
        return [prediction_from(baselines, times) for times in walls]


def prediction_from(baselines: Sequence[int], walls: Sequence[int]) -> Prediction:
    """The likely times come first, and then those of any other leans."""
    predicted, savings = walls[0], [baseline - wall for baseline, wall in zip(baselines, walls, strict=True)]
    noise = round(_NOISE * predicted)
    saving_noise = min(noise, abs(savings[0]) // 4)
    return Prediction(
        baseline_ns=baselines[0],
        predicted_ns=predicted,
        low_ns=max(min(walls) - noise, 0),
        high_ns=max(walls) + noise,
        saving_low_ns=min(savings) - saving_noise,
        saving_high_ns=max(savings) + saving_noise,
    )


def instance_times(scope: Scope, timeline: Timeline) -> Array:
    """What each instance adds to the wall time. Where the host runs ahead, instances overlap, and that counts once."""
    start, end = scope.spans(timeline.time)
    order = np.argsort(start, kind="stable")
    reached = np.concatenate([start[order[:1]], np.maximum.accumulate(end[order])[:-1]])
    times = np.empty(len(start), np.int64)
    times[order] = np.maximum(end[order] - np.maximum(start[order], reached), 0)
    return times
