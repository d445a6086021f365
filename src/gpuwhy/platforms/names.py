"""Names of API functions, kernels and copies."""

import itertools
import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

_CUDA_VERSION = re.compile(r"_v\d{4,}$")
_VARIANT = re.compile(r"(_v\d+|_ptsz|_ptds)+$")
_QUALIFIER = re.compile(r"(?:\w+|\(anonymous namespace\)|<unnamed>)::")
_COLLECTIVE = re.compile(r"(?:void )?[nr]ccl")
_NVIDIA_KERNEL = re.compile(
    r"^(nvjet_|sm\d+_xmma|(maxwell|volta|turing|ampere|hopper)_\w*(gemm|cudnn)|(void |_Z\d+)?nccl)"
    r"|cudnn::|5cudnn|cublas(Lt::|Lt\d|Gem[mv]|SplitK)|cutlass_\d+_|cusparse::|8cusparse"
)


def without_cuda_version(function: str) -> str:
    """cudaMalloc_v3020 is cudaMalloc; cuMemcpyDtoH_v2 keeps its suffix, which is part of its name."""
    return _CUDA_VERSION.sub("", function)


def plain_function(function: str) -> str:
    """The name as it is written in a program."""
    return _VARIANT.sub("", function).lstrip("_")


def is_python(executable: str) -> bool:
    """Tell whether an executable is Python's interpreter, or PyTorch's launcher of it."""
    return re.fullmatch(r"(python[\d.]*[a-z]?|torchrun)(\.exe)?", _file_name(executable), re.IGNORECASE) is not None


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # This splits at either kind of slash.


def program_name(command: Sequence[str]) -> str:
    """Return the name of a command's executable, or for an interpreter that of its script or module."""
    name = _file_name(command[0])
    if is_python(name) or name in ("sh", "bash"):
        for before, word in itertools.pairwise(command):
            if before == "-c":
                break
            if word.endswith((".py", ".sh")) or before == "-m":
                return _file_name(word)
    return name


def range_family(name: str) -> str:
    """ProfilerStep#7 and ProfilerStep#8 are instances of one range."""
    return re.sub(r"#\d+$", "", name)


def is_collective(kernel: str) -> bool:
    return _COLLECTIVE.match(kernel) is not None


def is_from_nvidia(kernel: str) -> bool:
    """By the names that cuBLAS, cuDNN, NCCL and their kin give their kernels, mangled or not."""
    return _NVIDIA_KERNEL.search(kernel) is not None


def without_signature(kernel: str) -> str:
    """Drops the return type, namespaces and parameters, and keeps template arguments."""
    if kernel.startswith("memcpy "):
        return kernel
    name = _QUALIFIER.sub("", kernel.removeprefix("void "))
    depth = 0
    for position, character in enumerate(name):
        depth += (character == "<") - (character == ">")
        if character == "(" and depth == 0 and position:
            return name[:position]
    return name


def bare_kernel(kernel: str) -> str:
    """The function's own name, which is how ncu and people refer to it."""
    return without_signature(kernel).split("<")[0] or kernel


def short_name(name: str, width: int = 48) -> str:
    name = without_signature(name)
    return name if len(name) <= width else name[: width - 1] + "…"
