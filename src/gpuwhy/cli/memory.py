"""Has the C library keep freed memory for the next array. Only the command line may decide that for its process."""

import ctypes
import sys
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8  # glibc's


def reuse_freed_memory() -> None:
    """Otherwise each large array is fresh from the kernel, and page faults take a third of an analysis."""
    if sys.platform == "linux":
        with suppress(AttributeError):
            for option, value in ((_TRIM_THRESHOLD, 2**31 - 1), (_MMAP_MAX, 0), (_ARENA_MAX, 1)):
                ctypes.CDLL(None).mallopt(option, value)
