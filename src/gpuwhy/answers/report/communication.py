"""Time in collectives, and how much of it other kernels hide."""

from dataclasses import dataclass

from gpuwhy.answers.common import busy_intervals
from gpuwhy.causes.categories import Category
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import distinct


@dataclass(frozen=True)
class Communication:
    """This is the time in collectives, summed over devices. In `exposed_ns` of it, no other kernel ran there."""

    ns: int
    exposed_ns: int
    gpu_busy_ns: int


def communication_in(scope: Scope) -> Communication | None:
    """Return the time in the scope's collectives, or None if there is none."""
    work = scope.graph.program.activities
    category = scope.graph.program.activity_category
    is_collective = scope.activities & (category == Category.COMMUNICATION)
    total = 0
    hidden = 0
    for device in distinct(work.device[is_collective]):
        on_device = work.device == device
        communicating = busy_intervals(work, on_device & is_collective)
        computing = busy_intervals(work, on_device & (category == Category.KERNEL))
        total += communicating.length
        hidden += int(computing.overlap(communicating.start, communicating.end).sum())
    return Communication(total, total - hidden, scope.gpu_busy_ns) if total else None
