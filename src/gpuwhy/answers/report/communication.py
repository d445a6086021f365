"""Time in collectives, and how much of it other kernels hide."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.common import busy_intervals
from gpuwhy.causes.categories import Category
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import distinct
from gpuwhy.columns.types import NULL, Mask


@dataclass(frozen=True)
class Communication:
    """This is the time in collectives, summed over devices. In `exposed_ns` of it, no other kernel ran there."""

    ns: int
    exposed_ns: int
    gpu_busy_ns: int


def collectives_in(scope: Scope) -> Mask:
    """Select the scope's collectives.

    Tracers often miss the driver's call that launches one. It then belongs to the scope in whose time it runs.
    """
    program = scope.graph.program
    is_collective: Mask = program.activity_category == Category.COMMUNICATION
    selected: Mask = is_collective & scope.activities
    unlaunched = np.flatnonzero(is_collective & ~selected & (program.launcher == NULL))
    if len(unlaunched):
        work = program.activities.rows(unlaunched)
        is_inside = scope.window.overlap(work.start, work.end) == work.duration
        selected[unlaunched] = is_inside & np.isin(work.process, distinct(program.calls.process[scope.calls]))
    return selected


def communication_in(scope: Scope) -> Communication | None:
    """Return the time in the scope's collectives, or None if there is none."""
    is_collective = collectives_in(scope)
    if not is_collective.any():
        return None
    work = scope.graph.program.activities
    is_kernel = scope.graph.program.activity_category == Category.KERNEL
    window = scope.window

    def busy_ns(chosen: Mask) -> int:
        """Return the time within the scope in which the chosen activities run, summed over the devices."""
        on_devices = (
            busy_intervals(work, chosen & (work.device == device)) for device in distinct(work.device[chosen])
        )
        return sum(int(window.overlap(busy.start, busy.end).sum()) for busy in on_devices)

    total = busy_ns(is_collective)
    exposed = busy_ns(is_collective | is_kernel) - busy_ns(is_kernel)
    return Communication(total, exposed, busy_ns(scope.gpu_work | is_collective)) if total else None
