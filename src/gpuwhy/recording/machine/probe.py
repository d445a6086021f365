"""The program that measures for `gpuwhy calibrate`. It writes its results as JSON to the file that it is given."""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gpuwhy.recording.machine.driver import NON_BLOCKING, Driver, spin_kernel

SHORT_KERNEL = "increment"
NODES = 200
_COPY_BYTES = 32 << 20
_ROUNDS = 15
_GRAPH_LAUNCHES = 4
_OPPOSITE_COPIES = 2  # Together they outlast the copy that is timed.
_HOLD_NS = 5_000_000  # A kernel holds the stream for this long, while the host queues a round of work behind it.
# This kernel does the least that a useful one can: it reads a word and writes it.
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


class _TimeEach(NamedTuple):
    host_ns: float
    gpu_ns: float


class _Probe:
    def __init__(self) -> None:
        cuda = Driver()
        self.cuda = cuda
        cuda.use_first_device()
        self.stream = cuda.create("cuStreamCreate", NON_BLOCKING)
        self.other_stream = cuda.create("cuStreamCreate", NON_BLOCKING)
        self.start_event = cuda.create("cuEventCreate", 0)
        self.end_event = cuda.create("cuEventCreate", 0)
        self.hold = cuda.launcher(cuda.kernel("hold", spin_kernel("hold")), _HOLD_NS, self.stream)

    def timed(self, work: Callable[[], object], count: int) -> _TimeEach:
        """Time `count` calls in each round. The stream is held meanwhile, so that the GPU never waits for the host."""
        on_host = []
        on_gpu = []
        elapsed_ms = ctypes.c_float()
        for _ in range(_ROUNDS):
            self.hold()
            self.cuda.call("cuEventRecord", self.start_event, self.stream)
            start = time.perf_counter_ns()
            for _ in range(count):
                work()
            on_host.append(time.perf_counter_ns() - start)
            self.cuda.call("cuEventRecord", self.end_event, self.stream)
            self.cuda.call("cuStreamSynchronize", self.stream)
            self.cuda.call("cuEventElapsedTime", ctypes.byref(elapsed_ms), self.start_event, self.end_event)
            on_gpu.append(elapsed_ms.value * 1e6)
        return _TimeEach(statistics.median(on_host) / count, statistics.median(on_gpu) / count)

    def beside(self, copy: Callable[[], object], opposite: Callable[[], object]) -> Callable[[], object]:
        """Return a function that makes a copy while the other stream keeps the opposite direction busy."""

        def both() -> None:
            self.cuda.call("cuStreamWaitEvent", self.other_stream, self.start_event, 0)
            for _ in range(_OPPOSITE_COPIES):
                opposite()
            copy()

        return both

    def two_way_ns(self, copy: Callable[[], object], opposite: Callable[[], object]) -> float:
        """Time a copy that runs beside copies in the opposite direction."""
        time_each = self.timed(self.beside(copy, opposite), 1)
        self.cuda.call("cuStreamSynchronize", self.other_stream)
        return time_each.gpu_ns

    def graph_of(self, launch: Callable[[], object]) -> Callable[[], object]:
        """Capture NODES launches into a graph, and return a function that launches the graph."""
        self.cuda.call("cuStreamBeginCapture_v2", self.stream, 0)
        for _ in range(NODES):
            launch()
        graph = ctypes.c_void_p()
        self.cuda.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        executable = self.cuda.create("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
        return partial(self.cuda.call, "cuGraphLaunch", executable, self.stream)

    def measure(self) -> dict[str, float | str]:
        cuda = self.cuda
        size = ctypes.c_size_t(_COPY_BYTES)
        on_device = cuda.device_memory(_COPY_BYTES)
        pinned = cuda.pinned_memory(_COPY_BYTES)
        launch = cuda.launcher(cuda.kernel(SHORT_KERNEL, _INCREMENT), on_device.value or 0, self.stream)
        upload = partial(cuda.call, "cuMemcpyHtoDAsync_v2", on_device, pinned, size, self.stream)
        download = partial(cuda.call, "cuMemcpyDtoHAsync_v2", pinned, on_device, size, self.stream)
        other_on_device = cuda.device_memory(_COPY_BYTES)
        other_pinned = cuda.pinned_memory(_COPY_BYTES)
        other = self.other_stream
        other_upload = partial(cuda.call, "cuMemcpyHtoDAsync_v2", other_on_device, other_pinned, size, other)
        other_download = partial(cuda.call, "cuMemcpyDtoHAsync_v2", other_pinned, other_on_device, size, other)
        # The recorder leaves most getters alone, and records this one.
        cheapest = partial(cuda.call, "cuStreamGetFlags", self.stream, ctypes.byref(ctypes.c_uint()))
        in_stream = self.timed(launch, NODES)
        in_graph = self.timed(self.graph_of(launch), _GRAPH_LAUNCHES)
        return {
            "device": cuda.device_names()[0],
            "upload_gbps": _COPY_BYTES / self.timed(upload, 1).gpu_ns,
            "download_gbps": _COPY_BYTES / self.timed(download, 1).gpu_ns,
            "two_way_upload_gbps": _COPY_BYTES / self.two_way_ns(upload, other_download),
            "two_way_download_gbps": _COPY_BYTES / self.two_way_ns(download, other_upload),
            "call_ns": self.timed(cheapest, NODES).host_ns,
            "launch_ns": in_stream.host_ns,
            "stream_period_ns": in_stream.gpu_ns,
            "graph_launch_ns": in_graph.host_ns,
            "graph_period_ns": in_graph.gpu_ns / NODES,
        }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(_Probe().measure()))
