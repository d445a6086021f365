"""What a benchmark does to the GPU between two calls."""

import ctypes
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

from gpuwhy.recording.machine.contexts import contexts_in_use, current
from gpuwhy.recording.machine.driver import Driver, driver_version
from gpuwhy.support.errors import GpuwhyError

_L2_BYTES = 38  # the device attribute
_L2_MULTIPLE = 2


class Gpu:
    """It works in the contexts that the timed function uses, so that it adds none."""

    def __init__(self) -> None:
        if not driver_version():
            raise GpuwhyError("This machine has no NVIDIA driver. Run `gpuwhy doctor`.")
        self._cuda = Driver(initialize=False)
        self._contexts: list[c_void_p] = []
        self._buffers: dict[int, tuple[c_void_p, int]] = {}
        self._events: list[c_void_p] = []

    def find_contexts(self) -> None:
        try:
            self._contexts = contexts_in_use(self._cuda)
        except GpuwhyError:  # nothing has initialized CUDA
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
        self._call_in(context, "cuCtxGetDevice", byref(device := c_int()))
        return device

    def bus_ids(self) -> list[str]:
        found, text = [], ctypes.create_string_buffer(32)
        for context in self._contexts:
            self._cuda.call("cuDeviceGetPCIBusId", text, len(text), self._device(context))
            found.append(text.value.decode())
        return found

    def flush_l2(self) -> None:
        """Overwrites twice the cache's size, and waits for that."""
        for index, context in enumerate(self._contexts):
            if index not in self._buffers:
                self._cuda.call("cuDeviceGetAttribute", byref(cache := c_int()), _L2_BYTES, self._device(context))
                buffer, size = c_void_p(), _L2_MULTIPLE * cache.value
                try:
                    self._call_in(context, "cuMemAlloc_v2", byref(buffer), c_size_t(size))
                except GpuwhyError as error:
                    raise GpuwhyError(
                        f'No room to flush the L2 cache ({error}). Free some, or pass l2="warm".'
                    ) from error
                self._buffers[index] = buffer, size
            buffer, size = self._buffers[index]
            self._call_in(context, "cuMemsetD32_v2", buffer, 0, c_size_t(size // 4))
        self.synchronize()

    def record_event(self, number: int) -> None:
        """In the legacy default stream, which orders against every blocking stream."""
        for context in self._contexts[:1]:
            while len(self._events) <= number:
                self._call_in(context, "cuEventCreate", byref(event := c_void_p()), 0)
                self._events.append(event)
            self._call_in(context, "cuEventRecord", self._events[number], None)

    def between_events_ns(self) -> int:
        milliseconds = c_float()
        if self._events:
            self._call_in(self._contexts[0], "cuEventElapsedTime", byref(milliseconds), *self._events)
        return round(milliseconds.value * 1e6)

    def close(self) -> None:
        owned = [(self._contexts[index], "cuMemFree_v2", buffer) for index, (buffer, _) in self._buffers.items()]
        for context, release, handle in owned + [(self._contexts[0], "cuEventDestroy_v2", e) for e in self._events]:
            try:
                self._call_in(context, release, handle)
            except GpuwhyError:  # the function's own error is the one to show
                return
