"""One kernel's asynchronous copies, as `scan` and `explain` give them."""

from dataclasses import dataclass

from gpuwhy import _core
from gpuwhy.binary.code import COPIES, Arch
from gpuwhy.binary.kernels import REASONS, KernelCode
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.kernel_copies import KernelCopies


@dataclass(frozen=True)
class ScannedKernel:
    """`async_copy` is None where it is unknown. Kernels of one name and `arch` that differ are numbered variants."""

    name: str
    mangled: str | None
    arch: str | None
    async_copy: tuple[str, ...] | None
    counts: dict[str, int] | None
    reason: str | None
    explanation: str | None
    source: str | None = None
    variant: int | None = None
    launches: int | None = None
    gpu_ns: int | None = None


def described(kernels: list[KernelCode]) -> list[ScannedKernel]:
    versions: dict[tuple[str, Arch], list[KernelCode]] = {}
    for kernel in kernels:
        versions.setdefault((kernel.mangled, kernel.arch), []).append(kernel)
    found = []
    for (mangled, arch), group in sorted(versions.items()):
        for number, kernel in enumerate(sorted(group, key=lambda kernel: kernel.counts or ()), start=1):
            counts = None if kernel.counts is None else {k: n for k, n in zip(COPIES, kernel.counts, strict=True) if n}
            found.append(
                ScannedKernel(
                    name=_core.demangle(mangled),
                    mangled=mangled,
                    arch=str(arch),
                    async_copy=None if counts is None else tuple(counts),
                    counts=counts,
                    reason=kernel.reason,
                    explanation=REASONS.get(kernel.reason or ""),
                    source=kernel.source or None,
                    variant=number if len(group) > 1 else None,
                )
            )
    return found


def recorded_code(trace: Trace) -> list[KernelCode]:
    table, strings = trace[KernelCopies], trace.strings
    return [
        KernelCode(
            strings[table.mangled[row]],
            Arch.named(strings[table.arch[row]]),
            None if table.tma[row] == NULL else tuple(int(c[row]) for c in (table.cp_async, table.bulk, table.tma)),
            None if table.reason[row] == NULL else strings[table.reason[row]],
        )
        for row in range(len(table))
    ]
