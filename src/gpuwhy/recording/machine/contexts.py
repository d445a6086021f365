"""The CUDA contexts that the running process has made, whichever library made them."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint, c_void_p

from gpuwhy.recording.machine.driver import Driver, driver_version
from gpuwhy.support.errors import GpuwhyError


def contexts_in_use(cuda: Driver) -> list[c_void_p]:
    """Return this thread's current context, and then each active primary context. Create none."""
    found = [cuda.create("cuCtxGetCurrent").value]
    count = c_int()
    cuda.call("cuDeviceGetCount", byref(count))
    for device in range(count.value):
        is_active = c_int()
        cuda.call("cuDevicePrimaryCtxGetState", device, byref(c_uint()), byref(is_active))
        if is_active:
            found.append(cuda.create("cuDevicePrimaryCtxRetain", device).value)
            cuda.call("cuDevicePrimaryCtxRelease_v2", device)
    return [c_void_p(context) for context in dict.fromkeys(found) if context]


@contextmanager
def current(cuda: Driver, context: c_void_p) -> Iterator[None]:
    """Make a context this thread's current one for the length of the block."""
    cuda.call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        cuda.create("cuCtxPopCurrent_v2")


def synchronize_all() -> bool:
    """Wait for the work of all contexts, and tell whether the GPU is then known to be idle.

    This does not start CUDA, and leaves any error for the program to meet.
    """
    if not driver_version():
        return True
    cuda = Driver(initialize=False)
    try:
        contexts = contexts_in_use(cuda)
    except GpuwhyError:  # The driver refuses to answer if the program has not started CUDA.
        return True
    try:
        for context in contexts:
            with current(cuda, context):
                cuda.call("cuCtxSynchronize")
    except GpuwhyError:
        return False
    return True
