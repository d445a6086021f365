"""Baselines and predictions for a scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.causes.graph import Graph, Timeline
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import Array
from gpuwhy.replay.lags import Lags, recorded_lags
from gpuwhy.replay.machine import Machine
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.replay.tracing import cost_between_calls, remove_tracing, untraced_share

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
        self._untraced: tuple[Scenario, Callable[[], Plan]] | None = None
        self._walls: dict[tuple[object, ...], int] = {}

    @cached_property
    def lags(self) -> Lags:
        return recorded_lags(self.graph)

    @cached_property
    def _tracing_between_calls(self) -> Array:
        return cost_between_calls(self.graph, self.machine.costs)

    def untraced_share_of_gaps(self, calls: Array) -> Array:
        return untraced_share(self.graph.host_gap[calls], self._tracing_between_calls[calls])

    def as_recorded(self, scenario: Scenario = Scenario.LIKELY) -> Plan:
        return Plan(self.graph, self.lags, self.machine.costs, scenario)

    def replay(
        self, edits: Sequence[Edit], scenario: Scenario = Scenario.LIKELY, scope: Scope | None = None
    ) -> Timeline:
        """The run without its tracer, and with the edits made in order. The time of `scope` is kept for `wall`."""
        timeline = self._edited(edits, scenario).run()
        self._keep([] if scope is None else [scope], edits, scenario, timeline.time)
        return timeline

    def untraced(self, scenario: Scenario = Scenario.LIKELY) -> Plan:
        """A new one each time. The last lean's is kept, since most questions share it."""
        if self._untraced and self._untraced[0] is scenario:
            return self._untraced[1]()
        self._untraced, plan = None, self.as_recorded(scenario)
        remove_tracing(plan, self._tracing_between_calls)
        self._untraced = scenario, plan.stored()
        return plan

    def _edited(self, edits: Sequence[Edit], scenario: Scenario) -> Plan:
        plan = self.untraced(scenario)
        for edit in edits:
            edit(plan)
        return plan

    def _keep(self, scopes: Sequence[Scope], edits: Sequence[Edit], scenario: Scenario, time: Array) -> None:
        self._walls |= {(scope, scenario, *edits): scope.window(time).length for scope in scopes}

    def measure(self, scopes: Sequence[Scope], edits: Sequence[Edit], scenario: Scenario = Scenario.LIKELY) -> None:
        """One replay serves several scopes, and none is made twice."""
        if wanted := [scope for scope in dict.fromkeys(scopes) if (scope, scenario, *edits) not in self._walls]:
            self._keep(wanted, edits, scenario, self._edited(edits, scenario).into_times())

    def wall(self, scope: Scope, edits: Sequence[Edit], scenario: Scenario = Scenario.LIKELY) -> int:
        self.measure([scope], edits, scenario)
        return self._walls[(scope, scenario, *edits)]

    def forget(self, edits: Sequence[Edit]) -> None:
        """Drop the times that were kept for edits which no later question will ask for, so that they are freed."""
        self._walls = {key: wall for key, wall in self._walls.items() if not any(edit in key for edit in edits)}

    def predict(self, scope: Scope, changes: Sequence[Sequence[Edit]]) -> list[Prediction]:
        """Each lean is finished before the next, which has a plan of its own."""
        scenarios = (Scenario.LIKELY, Scenario.FAST, Scenario.SLOW) if changes else ()
        by_scenario = [[self.wall(scope, edits, scenario) for edits in ((), *changes)] for scenario in scenarios]
        by_change = list(zip(*by_scenario, strict=True))
        return [prediction_from(by_change[0], walls) for walls in by_change[1:]]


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
