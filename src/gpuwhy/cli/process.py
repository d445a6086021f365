"""Settings of the whole process that speed an analysis up. Only the command line may decide those."""

import atexit
import gc
import importlib
import os

from gpuwhy import _core

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def reuse_freed_memory() -> None:
    _core.keep_freed_memory()
    gc.set_threshold(100_000)  # the data is in arrays, and the collector would only walk over imported modules
    atexit.register(gc.freeze)  # nor need it do so at the end


def load_numpy_without_threads() -> None:
    """Its idle BLAS threads would spin on the cores that read the trace. No child process may inherit the setting."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        try:
            importlib.import_module("numpy")
        finally:
            del os.environ[_BLAS_THREADS]
