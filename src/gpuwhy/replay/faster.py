"""Edits that make part of a program faster by a factor."""

import numpy as np

from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.intervals import Intervals
from gpuwhy.replay.plan import Plan
from gpuwhy.replay.predict import Edit


def faster_activities(activities: Array, factor: float) -> Edit:
    return lambda plan: plan.set_durations(activities, plan.durations(activities) / factor)


def faster_range(part: Scope, factor: float) -> Edit:
    """Its host code, its calls and their GPU work."""
    graph, records = part.graph, part.graph.program.calls
    calls = np.flatnonzero(
        graph.program.is_outermost & (np.isin(records.process, records.process[part.calls]) | ~part.calls.any())
    )
    on_host = Intervals(part.opens.recorded, part.closes.recorded)
    gap = graph.host_gap[calls]
    inside = on_host.overlap(records.start[calls] - gap, records.start[calls]) / np.maximum(gap, 1)
    owned = calls[part.calls[calls]]

    def edit(plan: Plan) -> None:
        plan.set_host_gaps(calls, plan.host_gaps(calls) * (1 - inside + inside / factor))
        plan.set_overheads(owned, plan.overheads(owned) / factor)
        faster_activities(np.flatnonzero(part.activities), factor)(plan)

    return edit
