"""The CUDA contexts that the running process has made, whichever library made them."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint, c_void_p

from gpuwhy.recording.machine.driver import Driver, driver_version
from gpuwhy.support.errors import GpuwhyError


def contexts_in_use(cuda: Driver) -> list[c_void_p]:
    """This thread's first. It creates none."""
    count, found = c_int(), [cuda.create("cuCtxGetCurrent").value]
    cuda.call("cuDeviceGetCount", byref(count))
    for device in range(count.value):
        is_active = c_int()
        cuda.call("cuDevicePrimaryCtxGetState", device, byref(c_uint()), byref(is_active))
        if is_active:
            found.append(cuda.create("cuDevicePrimaryCtxRetain", device).value)
            cuda.call("cuDevicePrimaryCtxRelease_v2", device)
    return [ctypes.c_void_p(context) for context in dict.fromkeys(found) if context]


@contextmanager
def current(cuda: Driver, context: c_void_p) -> Iterator[None]:
    cuda.call("cuCtxPushCurrent_v2", context)
    try:
        yield
    finally:
        cuda.create("cuCtxPopCurrent_v2")


def synchronize_all() -> bool:
    """Whether the GPU is now known to be idle. An error is left for the program to meet, and CUDA is not started."""
    if not driver_version():
        return True
    cuda, contexts = Driver(initialize=False), []
    try:
        for context in (contexts := contexts_in_use(cuda)):
            with current(cuda, context):
                cuda.call("cuCtxSynchronize")
    except GpuwhyError:
        return not contexts
    return True
