"""GPUs by name, and the code that each would run."""

import re
from typing import NamedTuple

from gpuwhy.binary.code import Arch
from gpuwhy.binary.kernels import KernelCode
from gpuwhy.support.errors import GpuwhyError

# The first pattern that is found in a GPU's name, in capitals and with single spaces, gives its compute capability.
_GPUS = {
    r"GB10|SPARK": 121,
    r"RTX ?50[5-9]0|RTX PRO": 120,
    r"THOR": 110,
    r"G?B300": 103,
    r"G?B[12]00": 100,
    r"G?H[128]00|H20|HOPPER": 90,
    r"RTX ?40[5-9]0|L4|L40S?|L20|ADA": 89,
    r"ORIN": 87,
    r"RTX ?30[5-9]0|(RTX ?)?A[2-6][05]00|A10G?|A16|A40|A2": 86,
    r"A[18]00|A30|AMPERE": 80,
    r"RTX ?20[6-8]0|GTX ?16[3-6]0|T4|TITAN RTX|QUADRO RTX|TURING": 75,
    r"V100S?|TITAN V|VOLTA": 70,
    r"GTX ?10[5-8]0|P40?|TITAN XP": 61,
    r"P100": 60,
}


class ChosenCode(NamedTuple):
    kernels: list[KernelCode]
    cannot_run: list[str]  # These are the mangled names of the kernels that have no code for the GPU.


def capability_of(gpu: str) -> int:
    """Return the compute capability that sm_86, 86, 8.6 or a GPU's name stands for."""
    if number := re.fullmatch(r"(?:sm_?|compute_)?(\d{1,2})\.?(\d)[af]?", gpu.strip().lower()):
        return int(number[1] + number[2])
    name = " ".join(re.split(r"[\s_-]+", gpu.upper()))
    for pattern, capability in _GPUS.items():
        if re.search(rf"\b({pattern})( ?TI| ?SUPER)?\b", name):
            return capability
    raise GpuwhyError(f"gpuwhy does not know the GPU '{gpu}'. Give its architecture, as in --arch sm_86.")


def _runs_on(arch: Arch, capability: int) -> bool:
    if arch.suffix == "a":
        return arch.number == capability
    is_same_family = arch.number // 10 == capability // 10
    is_portable = arch.is_ptx and not arch.suffix
    return arch.number <= capability and (is_same_family or is_portable)


def _preference(arch: Arch) -> tuple[bool, int, str]:
    """Rank code as the driver does: it takes the newest machine code, and else compiles the newest PTX."""
    return not arch.is_ptx, arch.number, arch.suffix


def chosen_for(kernels: list[KernelCode], capability: int) -> ChosenCode:
    """Return the code of each kernel that the driver would choose for a GPU."""
    fitting: dict[str, list[KernelCode]] = {kernel.mangled: [] for kernel in kernels}
    for kernel in kernels:
        if _runs_on(kernel.arch, capability):
            fitting[kernel.mangled].append(kernel)
    chosen = []
    for candidates in filter(None, fitting.values()):
        best = max((kernel.arch for kernel in candidates), key=_preference)
        chosen += [kernel for kernel in candidates if kernel.arch == best]
    return ChosenCode(chosen, [name for name, candidates in fitting.items() if not candidates])
