"""What a benchmark does to the GPU between two calls."""

import ctypes
from contextlib import suppress
from ctypes import byref, c_float, c_int, c_size_t, c_void_p
from typing import NamedTuple

from gpuwhy.recording.machine.contexts import contexts_in_use, current
from gpuwhy.recording.machine.driver import Driver, driver_version
from gpuwhy.support.errors import GpuwhyError

_L2_SIZE_ATTRIBUTE = 38  # This is CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE.
_L2_MULTIPLE = 2  # A flush overwrites this many times the cache's size, since one pass need not evict every line.
START_EVENT, END_EVENT = range(2)


class _FlushBuffer(NamedTuple):
    address: c_void_p
    size: int


class Gpu:
    """This drives the GPUs through the contexts that the timed functions use, so that it adds no context."""

    def __init__(self) -> None:
        if not driver_version():
            raise GpuwhyError("This machine has no NVIDIA driver. Run `gpuwhy doctor`.")
        self._cuda = Driver(initialize=False)
        self._contexts: list[c_void_p] = []
        self._buffers: dict[int, _FlushBuffer] = {}  # The key is an index into `_contexts`.
        self._events: list[c_void_p] = []

    def find_contexts(self) -> None:
        try:
            self._contexts = contexts_in_use(self._cuda)
        except GpuwhyError:  # Nothing has initialized CUDA yet.
            self._contexts = []

    def _call_in(self, context: c_void_p, function: str, *arguments: object) -> None:
        if self._cuda.create("cuCtxGetCurrent").value == context.value:
            return self._cuda.call(function, *arguments)
        with current(self._cuda, context):
            return self._cuda.call(function, *arguments)

    def synchronize(self) -> None:
        for context in self._contexts:
            self._call_in(context, "cuCtxSynchronize")

    def _device(self, context: c_void_p) -> c_int:
        device = c_int()
        self._call_in(context, "cuCtxGetDevice", byref(device))
        return device

    def bus_ids(self) -> list[str]:
        found = []
        text = ctypes.create_string_buffer(32)
        for context in self._contexts:
            self._cuda.call("cuDeviceGetPCIBusId", text, len(text), self._device(context))
            found.append(text.value.decode())
        return found

    def flush_l2(self) -> None:
        """Evict what each GPU's L2 cache holds, and wait until that is done."""
        for index, context in enumerate(self._contexts):
            if index not in self._buffers:
                self._buffers[index] = self._allocate_flush_buffer(context)
            address, size = self._buffers[index]
            self._call_in(context, "cuMemsetD32_v2", address, 0, c_size_t(size // 4))
        self.synchronize()

    def _allocate_flush_buffer(self, context: c_void_p) -> _FlushBuffer:
        cache_size = c_int()
        self._cuda.call("cuDeviceGetAttribute", byref(cache_size), _L2_SIZE_ATTRIBUTE, self._device(context))
        buffer = _FlushBuffer(c_void_p(), _L2_MULTIPLE * cache_size.value)
        try:
            self._call_in(context, "cuMemAlloc_v2", byref(buffer.address), c_size_t(buffer.size))
        except GpuwhyError as error:
            raise GpuwhyError(f'No room to flush the L2 cache ({error}). Free some, or pass l2="warm".') from error
        return buffer

    def record_event(self, number: int) -> None:
        """Record the start or end event in the first context's legacy stream, which waits for every blocking stream."""
        if not self._contexts:
            return
        context = self._contexts[0]
        while len(self._events) <= number:
            event = c_void_p()
            self._call_in(context, "cuEventCreate", byref(event), 0)
            self._events.append(event)
        self._call_in(context, "cuEventRecord", self._events[number], None)

    def between_events_ns(self) -> int:
        milliseconds = c_float()
        if self._events:
            self._call_in(self._contexts[0], "cuEventElapsedTime", byref(milliseconds), *self._events)
        return round(milliseconds.value * 1e6)

    def close(self) -> None:
        # If the timed function has broken the context, its own error is the one to show.
        with suppress(GpuwhyError):
            for index, buffer in self._buffers.items():
                self._call_in(self._contexts[index], "cuMemFree_v2", buffer.address)
            for event in self._events:
                self._call_in(self._contexts[0], "cuEventDestroy_v2", event)
