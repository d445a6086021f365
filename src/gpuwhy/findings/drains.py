"""The evidence against calls that wait until the GPU has nothing left to do."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.columns.arrays import median
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Rows
from gpuwhy.findings.context import Context
from gpuwhy.support.units import duration


@dataclass(frozen=True)
class Drain:
    """A drain is a number of `waits` that took `waiting_ns` together, and the GPU's typical idle time after one."""

    waits: int
    waiting_ns: int
    typical_idle_ns: int

    def phrase(self) -> str:
        waited = f"waits {duration(self.waiting_ns / self.waits)} on average"
        return f"{waited}; the GPU then idles {duration(self.typical_idle_ns)}" if self.typical_idle_ns else waited


def drain_by(context: Context, waits: Rows) -> Drain:
    activities = context.program.activities
    busy = Intervals(activities.start[context.scope.gpu_work], activities.end[context.scope.gpu_work])
    end = context.program.calls.end[waits]
    following = np.searchsorted(busy.start, end)
    resumes = (following < len(busy.start)) & (busy.holding(end) == NULL)
    idle = median(busy.start[following[resumes]] - end[resumes])
    return Drain(len(waits), int(context.graph.waiting[waits].sum()), idle)
