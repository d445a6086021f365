"""Time in collectives, and how much of it other kernels hide."""

from dataclasses import dataclass

from gpuwhy.causes.categories import Category
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import distinct
from gpuwhy.columns.intervals import Intervals


@dataclass(frozen=True)
class Communication:
    """Summed over devices. `exposed_ns` is the part with no other kernel running there."""

    ns: int
    exposed_ns: int
    gpu_busy_ns: int


def communication_in(scope: Scope) -> Communication | None:
    work, category = scope.graph.program.activities, scope.graph.program.activity_category
    collectives, total, hidden = scope.activities & (category == Category.COMMUNICATION), 0, 0
    for device in distinct(work.device[collectives]):
        ours, others = (rows & (work.device == device) for rows in (collectives, category == Category.KERNEL))
        talking = Intervals(work.start[ours], work.end[ours])
        total += talking.length
        hidden += int(Intervals(work.start[others], work.end[others]).overlap(talking.start, talking.end).sum())
    return Communication(total, total - hidden, scope.gpu_busy_ns) if total else None
