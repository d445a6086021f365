"""What the names of API functions, kernels and programs say, and their shorter forms."""

import itertools
import re
import string
from collections.abc import Sequence
from pathlib import PureWindowsPath

_CUDA_VERSION = re.compile(r"_v\d{4,}$")
_VARIANT = re.compile(r"(_v\d+|_ptsz|_ptds|_spt)+$")
_QUALIFIER = re.compile(r"(?:\w+|\(anonymous namespace\)|<unnamed>)::")
_NVIDIA_KERNEL = re.compile(
    r"^(nvjet_|sm\d+_xmma|(maxwell|volta|turing|ampere|hopper)_\w*(gemm|cudnn)|(void |_Z\d+)?nccl)"
    r"|cudnn::|5cudnn|cublas(Lt::|Lt\d|Gem[mv]|SplitK)|cutlass_\d+_|cusparse::|8cusparse"
)
_WITHOUT_DIGITS = str.maketrans("", "", string.digits)
_BACKWARD = re.compile("backward|bwd|bprop|wgrad|dgrad", re.IGNORECASE)
_ATTENTION = re.compile("attention|attn|flash|fmha|sdpa", re.IGNORECASE)


def without_cuda_version(function: str) -> str:
    """Turn cudaMalloc_v3020 into cudaMalloc. The suffix of cuMemcpyDtoH_v2 is part of its name, and stays."""
    return _CUDA_VERSION.sub("", function)


def plain_function(function: str) -> str:
    """Return a function's name as a program spells it, without suffixes such as _v2, _ptsz and HIP's _spt."""
    return _VARIANT.sub("", function).lstrip("_")


def is_hip(function: str) -> bool:
    """Tell whether a function belongs to AMD's HIP."""
    return plain_function(function).startswith("hip")


def is_python(executable: str) -> bool:
    """Tell whether an executable is Python's interpreter, or PyTorch's launcher of it."""
    return re.fullmatch(r"(python[\d.]*[a-z]?|torchrun)(\.exe)?", _file_name(executable), re.IGNORECASE) is not None


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name  # This splits at either kind of slash.


def program_name(command: Sequence[str]) -> str:
    """Return the name of a command's executable, or of the script or module that it gives to an interpreter."""
    name = _file_name(command[0])
    if is_python(name) or name in ("sh", "bash"):
        for previous, word in itertools.pairwise(command):
            if previous == "-c":  # The program is then the text that follows, and has no name.
                break
            if word.endswith((".py", ".sh")) or previous == "-m":
                return _file_name(word)
    return name


def kernel_family(kernel: str) -> str:
    """Return a kernel's name without its numbers, which in a library are tile sizes that follow the shapes."""
    return kernel.translate(_WITHOUT_DIGITS)


def is_backward(kernel: str) -> bool:
    """Tell by its name whether a kernel computes gradients."""
    return _BACKWARD.search(kernel) is not None


def is_attention(kernel: str) -> bool:
    """Tell by its name whether a kernel computes a transformer's attention."""
    return _ATTENTION.search(kernel) is not None


def is_from_nvidia(kernel: str) -> bool:
    """Tell by its name, mangled or not, whether a kernel belongs to cuBLAS, cuDNN, NCCL or their kin."""
    return _NVIDIA_KERNEL.search(kernel) is not None


def without_signature(kernel: str) -> str:
    """Drop a kernel's return type, namespaces and parameters, and keep its template arguments."""
    if kernel.startswith("memcpy "):  # The brackets of "memcpy DtoH (pageable)" hold no parameters.
        return kernel
    name = _QUALIFIER.sub("", kernel.removeprefix("void "))
    template_depth = 0
    for position, character in enumerate(name):
        if character == "<":
            template_depth += 1
        elif character == ">":
            template_depth -= 1
        elif character == "(" and template_depth == 0 and position > 0:
            return name[:position]
    return name


def bare_kernel(kernel: str) -> str:
    """Return a kernel's name without even its template arguments, which is how ncu and people refer to it."""
    return without_signature(kernel).split("<")[0] or kernel


def short_name(name: str, width: int = 48) -> str:
    """Drop a kernel's signature, and cut what is left to `width` characters."""
    short = without_signature(name)
    return short if len(short) <= width else short[: width - 1] + "…"
