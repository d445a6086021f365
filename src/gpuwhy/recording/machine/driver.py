"""Just enough of the CUDA driver API for `doctor`, the demo and calibration, so that none of them needs nvcc."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

from gpuwhy.support.errors import GpuwhyError

_LIBRARY = "libcuda.so.1"
NON_BLOCKING = 1  # This is CU_STREAM_NON_BLOCKING.


def driver_version() -> tuple[int, int] | None:
    """Return the major and minor version of the newest CUDA that the driver supports, or None without a driver.

    This does not initialize CUDA.
    """
    version = c_int()
    try:
        failed = ctypes.CDLL(_LIBRARY).cuDriverGetVersion(byref(version))
    except OSError:
        return None
    if failed:
        return None
    return version.value // 1000, version.value % 1000 // 10  # The driver gives 12.4 as 12040.


def spin_kernel(name: str) -> str:
    """Return the PTX of a kernel that runs for as many nanoseconds as its argument says."""
    return f"""
.visible .entry {name}(.param .u64 length) {{
  .reg .u64 wanted, first, now;
  .reg .pred running;
  ld.param.u64 wanted, [length];
  mov.u64 first, %globaltimer;
again:
  mov.u64 now, %globaltimer;
  sub.u64 now, now, first;
  setp.lt.u64 running, now, wanted;
  @running bra again;
  ret;
}}"""


class Driver:
    """A driver calls the functions of libcuda.

    A process that has initialized CUDA cannot fork, so initialize one only in a child of the process that analyses.
    """

    def __init__(self, initialize: bool = True) -> None:
        self._library = ctypes.CDLL(_LIBRARY)
        if initialize:
            self.call("cuInit", 0)

    def call(self, function: str, *arguments: Any) -> None:
        """Call a function of the driver, and raise GpuwhyError if it fails."""
        if status := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise GpuwhyError(f"{function} failed with {name.value.decode() if name.value else status}")

    def create(self, function: str, *arguments: Any) -> c_void_p:
        """Call a function whose first parameter receives a handle or an address, and return that."""
        handle = c_void_p()
        self.call(function, byref(handle), *arguments)
        return handle

    def device_names(self) -> list[str]:
        count = c_int()
        self.call("cuDeviceGetCount", byref(count))
        name = ctypes.create_string_buffer(256)
        names = []
        for device in range(count.value):
            self.call("cuDeviceGetName", name, len(name), device)
            names.append(name.value.decode(errors="replace"))
        return names

    def use_first_device(self) -> None:
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", 0))

    def device_memory(self, size: int) -> c_void_p:
        return self.create("cuMemAlloc_v2", c_size_t(size))

    def pinned_memory(self, size: int) -> c_void_p:
        return self.create("cuMemAllocHost_v2", c_size_t(size))

    def kernel(self, name: str, ptx: str) -> c_void_p:
        """Load PTX that has no header, and return its kernel of this name."""
        module = self.create("cuModuleLoadData", f".version 7.0\n.target sm_50\n.address_size 64\n{ptx}".encode())
        return self.create("cuModuleGetFunction", module, name.encode())

    def launcher(self, kernel: c_void_p, argument: int, stream: c_void_p | None = None) -> Callable[[], int]:
        """Return a function that launches one warp of a kernel. Its argument is converted only once."""
        parameters = (ctypes.POINTER(c_uint64) * 1)(ctypes.pointer(c_uint64(argument)))
        grid = (1, 1, 1)
        block = (32, 1, 1)
        shared_bytes = 0
        return partial(self._library.cuLaunchKernel, kernel, *grid, *block, shared_bytes, stream, parameters, None)
