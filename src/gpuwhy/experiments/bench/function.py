"""Times Python callables by the GPU's own records."""

import gc
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.answers.robust_statistics import estimate, median_interval, warmup_length
from gpuwhy.columns.arrays import Array
from gpuwhy.experiments.bench.attribution import UNTIL_RETURN, WHOLE, Attributed, attribute
from gpuwhy.experiments.bench.gpu import Gpu
from gpuwhy.experiments.bench.nvml import NvmlMonitor
from gpuwhy.experiments.bench.results import (
    GPU_TIMER_NS,
    Benchmark,
    Caution,
    KernelTiming,
    Ratio,
    Timing,
    cautions_about,
)
from gpuwhy.recording.in_process import Recording, record
from gpuwhy.support.errors import GpuwhyError

Candidate = Callable[[], object]
_FEWEST_ROUNDS = 8
_ROUNDS_FOR_WARNINGS = 40
_FIRST_LOOK_S = 0.06  # an idle GPU needs about this long to raise its clocks
_HOST_ROUNDS = 200
_HOST_SHARE = 0.25  # of the time that the GPU's samples took


def bench(
    *functions: Candidate | Mapping[str, Candidate],
    l2: Literal["cold", "warm"] = "cold",
    seconds: float = 0.4,
    precision: float = 0.005,
) -> Benchmark:
    """Times callables, or a mapping of names to them, in turns. Each is called at least 17 times.

    It samples until the median of the GPU's time is known to within `precision`, or for `seconds` a function.
    """
    candidates = _named(functions)
    if l2 not in ("cold", "warm") or not seconds > 0 or not precision >= 0:
        raise GpuwhyError('l2 is "cold" or "warm", seconds is above 0, and precision is a share such as 0.01.')
    with ExitStack() as cleanup:
        run = _Run(list(candidates.values()), gpu := Gpu(), l2 == "cold")
        cleanup.callback(gpu.close)
        first_calls = run.first_calls()
        monitor, warnings = NvmlMonitor(gpu.bus_ids()), []
        with ExitStack() as tracing:
            try:
                recording: Recording | None = tracing.enter_context(record())
            except GpuwhyError as error:
                recording = None
                warnings.append(Caution("events", f"{error} {_ABOUT_EVENTS}"))
            began = time.perf_counter()
            gpu_times, records = run.sample(recording, monitor, seconds * len(candidates), precision)
            took = time.perf_counter() - began
        # Tracing slows the host, so the host's times are taken without it.
        on_host = run.rounds(min(len(gpu_times), _HOST_ROUNDS), time.perf_counter() + _HOST_SHARE * took)
    warm = max(map(warmup_length, gpu_times.T))
    measured = _Measured(gpu_times, records, np.array(on_host), warm)
    timings = (measured.timing(index, name, first_calls[index]) for index, name in enumerate(candidates))
    return Benchmark("cupti" if records else "events", l2, tuple(timings), (*warnings, *_cautions(monitor)))


_ABOUT_EVENTS = (
    "These times are between CUDA events instead: they include launch latency and gaps, and miss non-blocking streams."
)


def _named(functions: tuple[Candidate | Mapping[str, Candidate], ...]) -> dict[str, Candidate]:
    named: dict[str, Candidate] = {}
    for given in functions:
        own_name = getattr(given, "__name__", "function").strip("<>")
        for name, function in given.items() if isinstance(given, Mapping) else [(own_name, given)]:
            if not callable(function):
                raise GpuwhyError("bench takes a function and not its result. Write bench(lambda: f(x)).")
            named[f"{name} {len(named) + 1}" if name in named else str(name)] = function
    if not named:
        raise GpuwhyError("bench needs a function to time, as in bench(lambda: f(x)).")
    return named


def _cautions(monitor: NvmlMonitor) -> Iterator[Caution]:
    if monitor.throttles:
        yield Caution("throttling", f"The GPU was slowed by {' and '.join(sorted(monitor.throttles))}.")
    if monitor.other_processes:
        yield Caution(
            "shared-gpu", "Another process is on this GPU. Time that it takes from a kernel counts as the kernel's."
        )


def _wait_for(result: object) -> None:
    """JAX returns before it has even launched, so waiting for the GPU is not enough."""
    if isinstance(result, tuple | list | dict):
        for item in result.values() if isinstance(result, dict) else result:
            _wait_for(item)
    elif hasattr(type(result), "block_until_ready"):
        result.block_until_ready()  # type: ignore[attr-defined]


@contextmanager
def _without_collection() -> Iterator[None]:
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@dataclass
class _Run:
    functions: list[Candidate]
    gpu: Gpu
    flushes: bool

    def first_calls(self) -> list[int]:
        self.gpu.find_contexts()
        self.gpu.synchronize()
        times = []
        for function in self.functions:
            start = time.perf_counter_ns()
            _wait_for(function())
            self.gpu.find_contexts()
            self.gpu.synchronize()
            times.append(time.perf_counter_ns() - start)
        return times

    def call(self, function: Candidate, recording: Recording | None, with_events: bool) -> tuple[int, int, int]:
        """Nanoseconds until it returns, until its work is done, and between the events."""
        if self.flushes:
            self.gpu.flush_l2()
        if with_events:
            self.gpu.record_event(0)
        start = time.time_ns()
        result = function()
        returned = time.time_ns()
        _wait_for(result)
        if with_events:
            self.gpu.record_event(1)
        self.gpu.synchronize()
        done = time.time_ns()
        if recording:
            recording.mark(WHOLE, start, done)
            recording.mark(UNTIL_RETURN, start, returned)
        return returned - start, done - start, self.gpu.between_events_ns() if with_events else 0

    def rounds(
        self,
        most: int,
        until: float,
        recording: Recording | None = None,
        with_events: bool = False,
        least: int = _FEWEST_ROUNDS,
    ) -> list[list[tuple[int, int, int]]]:
        done: list[list[tuple[int, int, int]]] = []
        with _without_collection():
            while len(done) < least or (len(done) < most and time.perf_counter() < until):
                done.append([self.call(function, recording, with_events) for function in self.functions])
        return done

    def sample(
        self, recording: Recording | None, monitor: NvmlMonitor, seconds: float, precision: float
    ) -> tuple[Array, Attributed | None]:
        """GPU times, by round and function. Looks come at doubling intervals, since each reads the whole recording."""
        start, length = time.perf_counter(), _FIRST_LOOK_S
        calls: list[list[tuple[int, int, int]]] = []
        while True:
            calls += self.rounds(
                2**62, start + min(length, seconds), recording, not recording, 1 if calls else _FEWEST_ROUNDS
            )
            monitor.look()
            records = attribute(recording.so_far()) if recording else None
            times = records.busy.reshape(len(calls), -1) if records else np.array(calls)[:, :, 2]
            warm = times[max(map(warmup_length, times.T)) :]
            is_tight = len(warm) >= _ROUNDS_FOR_WARNINGS and all(
                estimate(t).is_within(precision, GPU_TIMER_NS) for t in warm.T
            )
            if (is_tight and precision > 0) or (length := time.perf_counter() - start) >= seconds:
                return times, records
            length *= 2


@dataclass(frozen=True)
class _Measured:
    gpu_times: Array
    records: Attributed | None
    on_host: Array
    warm: int

    def timing(self, index: int, name: str, first_call: int) -> Timing:
        series, first = self.gpu_times[self.warm :, index], self.gpu_times[self.warm :, 0]
        calls = np.arange(self.gpu_times.size).reshape(self.gpu_times.shape)[self.warm :, index]
        warnings, kernels = cautions_about(series), []
        if records := self.records:
            kernels = [
                KernelTiming(kernel, float(runs[calls].mean()), estimate(records.kernel_times[kernel][calls]))
                for kernel, runs in records.kernel_runs.items()
                if runs[calls].any()
            ]
            if not kernels:
                warnings.append(Caution("no-gpu-work", "It launched nothing on the GPU."))
            elif function := records.blocked_in(calls):
                text = f"It waits for the GPU inside, in {function}, so its launch time includes GPU time."
                warnings.append(Caution("sync-inside", text))
        # Each round's pair shares its conditions, so their ratio is free of drift.
        ratio = Ratio(*median_interval(series / first)) if index and first.all() else None
        return Timing(
            name=name,
            gpu=estimate(series),
            launch=estimate(self.on_host[:, index, 0]),
            latency=estimate(self.on_host[:, index, 1]),
            kernels=tuple(sorted(kernels, key=lambda kernel: -kernel.time.median_ns)),
            first_call_ns=first_call,
            warmup_calls=self.warm,
            ratio=ratio,
            warnings=tuple(warnings),
        )
