"""The trace: what every reader produces and every analysis consumes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.schema import (
    TABLES,
    Activities,
    Calls,
    Devices,
    GraphEdges,
    KernelCopies,
    Processes,
    Ranges,
    Stalls,
    Streams,
    Threads,
    Totals,
)

if TYPE_CHECKING:
    import pyarrow

# The only part of a program's environment that a trace holds.
SETTINGS = (
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_MAX_COPY_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_SCALE_LAUNCH_QUEUES",
)


@dataclass(frozen=True)
class Origin:
    """Where a trace came from. `tracer` is gpuwhy, nsys, nvprof or torch; `zero_ns` is time 0 on its clock."""

    tracer: str
    version: str = ""
    program: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    calibration: dict[str, float] = field(default_factory=dict)
    zero_ns: int = 0
    is_log: bool = False
    is_light: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One recorded run. `table`, `save` and `is_summary` are its public interface."""

    origin: Origin
    strings: tuple[str, ...]
    damage: Mapping[str, int]
    calls: Calls
    activities: Activities
    ranges: Ranges
    stalls: Stalls
    streams: Streams
    devices: Devices
    graph_edges: GraphEdges
    threads: Threads
    processes: Processes
    totals: Totals
    kernel_copies: KernelCopies

    @property
    def is_summary(self) -> bool:
        """It came from a log of totals, so there is no timeline to explain."""
        return self.origin.is_log and not len(self.calls) and (len(self.totals) > 0 or not len(self.activities))

    def table(self, name: str) -> "pyarrow.Table":
        """One of the documented tables, such as "calls" or "activities"."""
        from gpuwhy.trace.arrow import to_arrow

        if name not in TABLES:
            raise GpuwhyError(f"There is no table '{name}'. Choose from {', '.join(TABLES)}.")
        return to_arrow(getattr(self, name), self.strings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .gpuwhy file, atomically."""
        from gpuwhy.trace.saved import save

        save(self, path)

    def __repr__(self) -> str:
        return f"<Trace from {self.origin.tracer}: {len(self.calls)} calls, {len(self.activities)} activities>"
