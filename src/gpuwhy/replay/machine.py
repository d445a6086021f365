"""The costs that a prediction uses, and where each came from."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import find, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.costs import Costs, CostSource, default_link_gbps
from gpuwhy.platforms.latencies import STAGED_COPY_BYTES
from gpuwhy.trace.tables.activities import Direction, Memory
from gpuwhy.trace.tables.devices import Devices

_PHRASES = {
    "flag": "as given",
    "trace": "as this trace's pinned copies do",
    "calibration": "as calibrated",
    "default": "a default for this GPU; set --link-gbps or run `gpuwhy calibrate`",
}


@dataclass(frozen=True)
class Machine:
    costs: Costs
    link_source: CostSource
    tracing_source: CostSource

    def link_assumption(self) -> str:
        return f"pinned uploads run at {self.costs.upload_gbps:.0f} GB/s ({_PHRASES[self.link_source]})"


def _hides_getters(program: Program) -> bool:
    """Other tracers record them, or at least skip their correlation ids."""
    ids = program.calls.correlation
    return program.trace.origin.tracer.may_hide_getters and 2 * int((np.diff(ids) == 1).sum()) > len(ids) - 1


def machine_of(program: Program, link_gbps: float | None = None) -> Machine:
    activities, devices, calibration = program.activities, program.trace[Devices], program.trace.origin.calibration
    capability = take(devices.compute_capability, find((devices.device,), (activities.device[:1],)))
    default = default_link_gbps(int(capability.max(initial=NULL)))
    costs = Costs(default, default).with_values(calibration)
    source: CostSource = "calibration" if "upload_gbps" in calibration else "default"

    if _hides_getters(program):  # one of which, cuKernelGetName, the runtime calls inside every launch
        costs = costs.with_values({"tracing_launch_ns": costs.tracing_launch_ns + costs.tracing_call_ns})

    seen = {}
    large = (program.host_memory == Memory.PINNED) & (activities.bytes >= STAGED_COPY_BYTES) & (activities.duration > 0)
    for name, direction in (("upload_gbps", Direction.UPLOAD), ("download_gbps", Direction.DOWNLOAD)):
        if (rows := large & (activities.direction == direction)).any():
            seen[name] = float(np.median(activities.bytes[rows] / activities.duration[rows]))
    if link_gbps is not None:
        costs, source = costs.with_values({"upload_gbps": link_gbps, "download_gbps": link_gbps}), "flag"
    elif seen:
        # A link is about as fast in both directions.
        both = dict.fromkeys(("upload_gbps", "download_gbps"), next(iter(seen.values())))
        costs, source = costs.with_values(both | seen), "trace"
    return Machine(costs, source, "calibration" if "tracing_launch_ns" in calibration else "default")
