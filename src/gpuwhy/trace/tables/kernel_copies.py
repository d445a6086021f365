"""The table of the asynchronous copies in kernels' code."""

from dataclasses import dataclass

from gpuwhy.columns.table import Table, number, text
from gpuwhy.columns.types import Ids, Integers


@dataclass(frozen=True, eq=False)
class KernelCopies(Table):
    """Each row counts the asynchronous copies in one variant of a kernel that ran, from `run --kernels`."""

    mangled: Ids = text("Kernel name as in the binary")
    arch: Ids = text("As in sm_90")
    cp_async: Integers = number("int32", "Number of cp.async instructions")
    bulk: Integers = number("int32", "Number of bulk copy instructions")
    tma: Integers = number("int32", "Number of tensor copy instructions")
    reason: Ids = text("Why there are none, or why that is unknown")


TABLE = KernelCopies
