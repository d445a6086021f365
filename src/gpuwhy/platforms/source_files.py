"""Telling the user's own Python files from those of libraries."""

import re
import sys

_FRAMEWORKS = {
    "torch",
    "torchvision",
    "numpy",
    "cupy",
    "cupyx",
    "triton",
    "numba",
    "numba_cuda",
    "cuda",
    "jax",
    "jaxlib",
}
_PACKAGES = _FRAMEWORKS | {"gpuwhy"} | (sys.stdlib_module_names - {"test", "code"})
_INSTALLED = re.compile(r".*(?:site|dist)-packages[/\\]|.*lib/python3[^/]*/")
_GENERATED = re.compile(r"^<(?!string>|stdin>|ipython)|torchinductor_")
OWN, INSTALLED, FRAMEWORK = range(3)


def ownership(file: str) -> int:
    """PyTorch's profiler gives a file relative to its entry in sys.path."""
    installed = _INSTALLED.match(file)
    package = re.split(r"[/\\.]", file[installed.end() :] if installed else file)[0]
    if package in _PACKAGES or _GENERATED.search(file):
        return FRAMEWORK
    return INSTALLED if installed else OWN
