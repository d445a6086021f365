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
        self._untraced: dict[Lean, Plan] = {}
        self._baselines: dict[tuple[Scope, Lean], int] = {}

    @cached_property
    def lags(self) -> Lags:
        return recorded_lags(self.graph)

    @cached_property
    def _tracing_between_calls(self) -> Array:
        return cost_between_calls(self.graph, self.machine.costs)

    @cached_property
    def untraced_share_of_gaps(self) -> Array:
        return untraced_share(self.graph.host_gap, self._tracing_between_calls)

    def as_recorded(self, lean: Lean = Lean.LIKELY) -> Plan:
        return Plan(self.graph, self.lags, self.machine.costs, lean)

    def replay(self, edits: Sequence[Edit], lean: Lean = Lean.LIKELY) -> Timeline:
        """The run without its tracer, and with the edits made in order."""
        if lean not in self._untraced:
            self._untraced[lean] = self.as_recorded(lean)
            remove_tracing(self._untraced[lean], self._tracing_between_calls)
        plan = self._untraced[lean].copy()
        for edit in edits:
            edit(plan)
        return plan.run()

    def wall(self, scope: Scope, edits: Sequence[Edit], lean: Lean = Lean.LIKELY) -> int:
        if edits:
            return scope.window(self.replay(edits, lean).time).length
        if (scope, lean) not in self._baselines:
            self._baselines[scope, lean] = scope.window(self.replay([], lean).time).length
        return self._baselines[scope, lean]

    def predict(self, scope: Scope, edits: Sequence[Edit], likely_ns: int | None = None) -> Prediction:
        """`likely_ns` spares a replay where the caller has made it already."""
        walls = {lean: self.wall(scope, edits, lean) for lean in (Lean.FAST, Lean.SLOW)}
        predicted = walls[Lean.LIKELY] = self.wall(scope, edits) if likely_ns is None else likely_ns
        savings = [self.wall(scope, [], lean) - wall for lean, wall in walls.items()]
        noise = round(_NOISE * predicted)
        saving_noise = min(noise, abs(savings[-1]) // 4)
        return Prediction(
            baseline_ns=self.wall(scope, []),
            predicted_ns=predicted,
            low_ns=max(min(walls.values()) - noise, 0),
            high_ns=max(walls.values()) + noise,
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
