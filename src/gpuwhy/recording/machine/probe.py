"""The measurements behind `gpuwhy calibrate`. A program that writes them as JSON to the file it is given."""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpuwhy.recording.machine.driver import NON_BLOCKING, Driver, spin_kernel

SHORT_KERNEL = "increment"
NODES = 200
_COPY_BYTES = 32 << 20
_ROUNDS = 15
_HOLD_NS = 5_000_000
# The least that a useful kernel does: it reads a word and writes it.
_INCREMENT = f"""
.visible .entry {SHORT_KERNEL}(.param .u64 address) {{
  .reg .u64 pointer;
  .reg .u32 value;
  ld.param.u64 pointer, [address];
  ld.global.u32 value, [pointer];
  add.u32 value, value, 1;
  st.global.u32 [pointer], value;
  ret;
}}"""


class _Probe:
    def __init__(self) -> None:
        self.cuda = cuda = Driver()
        cuda.use_first_device()
        self.stream = cuda.create("cuStreamCreate", NON_BLOCKING)
        self.events = [cuda.create("cuEventCreate", 0) for _ in range(2)]
        self.hold = cuda.launcher(cuda.kernel("hold", spin_kernel("hold")), _HOLD_NS, self.stream)

    def timed(self, work: Callable[[], object], count: int) -> tuple[float, float]:
        """Nanoseconds each, on the host and on the GPU. The stream is held, so the host's pace does not count."""
        on_host, on_gpu, elapsed = [], [], ctypes.c_float()
        for _ in range(_ROUNDS):
            self.hold()
            self.cuda.call("cuEventRecord", self.events[0], self.stream)
            start = time.perf_counter_ns()
            for _ in range(count):
                work()
            on_host.append(time.perf_counter_ns() - start)
            self.cuda.call("cuEventRecord", self.events[1], self.stream)
            self.cuda.call("cuStreamSynchronize", self.stream)
            self.cuda.call("cuEventElapsedTime", ctypes.byref(elapsed), *self.events)
            on_gpu.append(elapsed.value * 1e6)
        return statistics.median(on_host) / count, statistics.median(on_gpu) / count

    def graph_of(self, launch: Callable[[], object]) -> Callable[[], object]:
        self.cuda.call("cuStreamBeginCapture_v2", self.stream, 0)
        for _ in range(NODES):
            launch()
        graph = ctypes.c_void_p()
        self.cuda.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        executable = self.cuda.create("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        return partial(self.cuda.call, "cuGraphLaunch", executable, self.stream)

    def measure(self) -> dict[str, float | str]:
        cuda, size = self.cuda, ctypes.c_size_t(_COPY_BYTES)
        device, pinned = cuda.device_memory(_COPY_BYTES), cuda.pinned_memory(_COPY_BYTES)
        launch = cuda.launcher(cuda.kernel(SHORT_KERNEL, _INCREMENT), device.value or 0, self.stream)
        upload = partial(cuda.call, "cuMemcpyHtoDAsync_v2", device, pinned, size, self.stream)
        download = partial(cuda.call, "cuMemcpyDtoHAsync_v2", pinned, device, size, self.stream)
        # The recorder leaves most getters alone, and records this one.
        cheapest = partial(cuda.call, "cuStreamGetFlags", self.stream, ctypes.byref(ctypes.c_uint()))
        launch_ns, stream_period_ns = self.timed(launch, NODES)
        graph_launch_ns, graph_ns = self.timed(self.graph_of(launch), 4)
        return {
            "device": cuda.device_names()[0],
            "upload_gbps": _COPY_BYTES / self.timed(upload, 1)[1],
            "download_gbps": _COPY_BYTES / self.timed(download, 1)[1],
            "call_ns": self.timed(cheapest, NODES)[0],
            "launch_ns": launch_ns,
            "stream_period_ns": stream_period_ns,
            "graph_launch_ns": graph_launch_ns,
            "graph_period_ns": graph_ns / NODES,
        }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_Probe().measure()))
