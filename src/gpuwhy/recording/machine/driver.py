"""Just enough of the CUDA driver API for `doctor`, the demo and calibration, so that none of them needs nvcc."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import partial
from typing import Any

from gpuwhy.support.errors import GpuwhyError

_LIBRARY = "libcuda.so.1"
NON_BLOCKING = 1


def driver_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports, or None without a driver. This does not initialize CUDA."""
    version = c_int()
    try:
        failed = ctypes.CDLL(_LIBRARY).cuDriverGetVersion(byref(version))
    except OSError:
        return None
    return None if failed else (version.value // 1000, version.value % 1000 // 10)


def spin_kernel(name: str) -> str:
    """PTX for a kernel that runs for as many nanoseconds as its argument says."""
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
    """Once it has initialized CUDA, the process cannot fork, so that belongs in a child of the one that analyses."""

    def __init__(self, initialize: bool = True) -> None:
        self._library = ctypes.CDLL(_LIBRARY)
        if initialize:
            self.call("cuInit", 0)

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, function)(*arguments):
            name = c_char_p()
            self._library.cuGetErrorName(status, byref(name))
            raise GpuwhyError(f"{function} failed with {name.value.decode() if name.value else status}")

    def create(self, function: str, *arguments: Any) -> c_void_p:
        """Calls a function whose first parameter receives a handle or an address."""
        handle = c_void_p()
        self.call(function, byref(handle), *arguments)
        return handle

    def device_names(self) -> list[str]:
        count, name = c_int(), ctypes.create_string_buffer(256)
        self.call("cuDeviceGetCount", byref(count))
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
        module = self.create("cuModuleLoadData", f".version 7.0\n.target sm_50\n.address_size 64\n{ptx}".encode())
        return self.create("cuModuleGetFunction", module, name.encode())

    def launcher(self, kernel: c_void_p, argument: int, stream: c_void_p | None = None) -> Callable[[], int]:
        """A launch of one warp, with its arguments converted beforehand."""
        parameters = (ctypes.POINTER(c_uint64) * 1)(ctypes.pointer(c_uint64(argument)))
        return partial(self._library.cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream, parameters, None)
