"""The columns that a table of kernels can have, each with its title and the figure behind its cells."""

from collections.abc import Callable
from dataclasses import dataclass

from gpuwhy.answers.kernels.groups import KernelGroup


@dataclass(frozen=True, eq=False)
class Column:
    """A column without a `figure` has only words. One that `is_left_aligned` has words among its figures, or alone."""

    title: str
    figure: Callable[[KernelGroup], float | None] | None = None
    is_left_aligned: bool = False

    def figure_of(self, group: KernelGroup) -> float | None:
        return self.figure(group) if self.figure else None


TIME = Column("time", lambda group: group.ns)
OF_PATH = Column("of path", lambda group: group.critical_ns)
RUNS = Column("runs", lambda group: group.runs)
KERNELS = Column("kernels", lambda group: group.runs)
FAMILY = Column("family", is_left_aligned=True)
OCCUPANCY = Column("occupancy", lambda group: group.occupancy)
WAVES = Column("waves", lambda group: group.waves)
BOUND = Column("bound", is_left_aligned=True)
OF_LIMIT = Column("of limit", lambda group: group.limit_share)
# Its cells have rates of different units, which compare only as shares of their peaks.
REACHES = Column("reaches", lambda group: group.limit_share, is_left_aligned=True)
FLOPS = Column("FLOPs", lambda group: group.needed_flops)
BYTES = Column("bytes", lambda group: group.bytes)

SMS = Column("SMs", lambda group: group.hardware.multiprocessors if group.hardware else None)
TENSOR = Column("tensor", lambda group: group.hardware.tensor if group.hardware else None)
FP32 = Column("FP32", lambda group: group.hardware.fp32 if group.hardware else None)
FP64 = Column("FP64", lambda group: group.hardware.fp64 if group.hardware else None)
L1 = Column("L1", lambda group: group.hardware.l1 if group.hardware else None)
L2 = Column("L2", lambda group: group.hardware.l2 if group.hardware else None)
PCIE = Column("PCIe", lambda group: group.hardware.link if group.hardware else None)
MEMORY = Column("memory", lambda group: group.hardware.memory if group.hardware else None)
MEMORY_RATE = Column("GB/s", lambda group: group.hardware.memory_bytes_per_ns if group.hardware else None)
UNITS = (SMS, TENSOR, FP32, FP64, L1, L2, PCIE, MEMORY)
