"""Settings of the whole process that speed an analysis up. Only the command line may decide those."""

import atexit
import ctypes
import gc
import importlib
import os
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # glibc's
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def reuse_freed_memory() -> None:
    """Otherwise each large array is fresh from the kernel, and page faults take a third of an analysis."""
    gc.set_threshold(100_000)  # the data is in arrays, and the collector would only walk over imported modules
    atexit.register(gc.freeze)  # nor need it do so at the end
    if sys.platform == "linux":
        with suppress(AttributeError):
            for option, value in ((_TRIM_THRESHOLD, 2**31 - 1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
                ctypes.CDLL(None).mallopt(option, value)


def load_numpy_without_threads() -> None:
    """Its idle BLAS threads would spin on the cores that read the trace. No child process may inherit the setting."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        try:
            importlib.import_module("numpy")
        finally:
            del os.environ[_BLAS_THREADS]
