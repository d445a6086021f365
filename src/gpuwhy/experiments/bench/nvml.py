"""Asks NVML about conditions on a GPU that would spoil a measurement."""

import ctypes
from ctypes import byref, c_uint, c_ulonglong, c_void_p
from functools import cache

# The keys are bits of NVML's reasons for throttling the clocks.
_THROTTLES = {0x4: "its power cap", 0x8: "a hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "its power brake"}
_SUCCESS = 0


@cache
def _nvml() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
        return library if library.nvmlInit_v2() == _SUCCESS else None
    except (OSError, AttributeError):
        return None


def _ask(function: str, *arguments: object) -> int | None:
    """Call a function of NVML and return its status, or None if NVML or that function is missing."""
    call = getattr(_nvml(), function, None)
    return None if call is None else int(call(*arguments))


class NvmlMonitor:
    """A monitor keeps the worst that any of its looks at some GPUs has seen. Without NVML, it sees nothing."""

    def __init__(self, bus_ids: list[str]) -> None:
        self.throttles: set[str] = set()
        self.other_processes = 0
        self._devices = []
        for bus_id in bus_ids:
            device = c_void_p()
            if _ask("nvmlDeviceGetHandleByPciBusId_v2", bus_id.encode(), byref(device)) == _SUCCESS:
                self._devices.append(device)

    def look(self) -> None:
        for device in self._devices:
            reasons = c_ulonglong()
            _ask("nvmlDeviceGetCurrentClocksThrottleReasons", device, byref(reasons))
            self.throttles.update(name for bit, name in _THROTTLES.items() if reasons.value & bit)
            # Processes are counted and not compared by id, since ids differ inside a container.
            processes = c_uint()
            _ask("nvmlDeviceGetComputeRunningProcesses_v3", device, byref(processes), None)
            self.other_processes = max(self.other_processes, processes.value - 1)
