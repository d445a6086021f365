"""What NVML knows about a GPU that would spoil a measurement. Without NVML, nothing."""

import ctypes
from ctypes import byref, c_uint, c_ulonglong, c_void_p
from functools import cache

_THROTTLES = {0x4: "its power cap", 0x8: "a hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "its power brake"}


@cache
def _nvml() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
        return None if library.nvmlInit_v2() else library
    except (OSError, AttributeError):
        return None


class NvmlMonitor:
    def __init__(self, bus_ids: list[str]) -> None:
        self.throttles: set[str] = set()
        self.other_processes = 0
        self._devices = []
        for bus_id in bus_ids:
            if self._ask("nvmlDeviceGetHandleByPciBusId_v2", bus_id.encode(), byref(device := c_void_p())) == 0:
                self._devices.append(device)

    def _ask(self, function: str, *arguments: object) -> int | None:
        call = getattr(_nvml(), function, None)
        return None if call is None else int(call(*arguments))

    def look(self) -> None:
        for device in self._devices:
            reasons, processes = c_ulonglong(), c_uint()
            self._ask("nvmlDeviceGetCurrentClocksThrottleReasons", device, byref(reasons))
            self.throttles.update(name for bit, name in _THROTTLES.items() if reasons.value & bit)
            # Counted and not compared by id, since ids differ inside a container.
            self._ask("nvmlDeviceGetComputeRunningProcesses_v3", device, byref(processes), None)
            self.other_processes = max(self.other_processes, processes.value - 1)
