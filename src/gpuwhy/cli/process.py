"""Settings of the whole process that speed an analysis up. Only the command line may decide those."""

import atexit
import gc
import importlib
import os

from gpuwhy import _core

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_ALLOCATIONS_PER_COLLECTION = 100_000


def reuse_freed_memory() -> None:
    """Keep freed memory for the next array. It then stays resident, so only a process that ends soon may do this."""
    _core.keep_freed_memory()


def collect_garbage_rarely() -> None:
    """Collect seldom, and not at exit. The data is in arrays, so the collector would only walk imported modules."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)


def load_numpy_without_threads() -> None:
    """Import NumPy with one BLAS thread, since idle ones would spin on the cores that read the trace."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        try:
            importlib.import_module("numpy")
        finally:
            # No child process may inherit the setting.
            del os.environ[_BLAS_THREADS]
