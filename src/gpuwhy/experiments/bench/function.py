"""Times Python callables by the GPU's own records."""

import gc
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpuwhy.answers.robust_statistics import estimate, median_interval, warmup_length
from gpuwhy.columns.types import Rows, Times
from gpuwhy.experiments.bench.attribution import UNTIL_DONE, UNTIL_RETURN, Attributed, attribute
from gpuwhy.experiments.bench.gpu import END_EVENT, START_EVENT, Gpu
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

Candidate: TypeAlias = Callable[[], object]
# The three times of a call are a plain tuple, which is the quickest to make between two timed calls.
_CallTimes: TypeAlias = tuple[int, int, int]
_LAUNCH, _LATENCY, _BETWEEN_EVENTS = range(3)

_FEWEST_ROUNDS = 8  # Even a slow function gets the six samples that a 95% interval needs, and two to warm up.
_FEWEST_WARM_ROUNDS = 40  # Sampling does not stop early with fewer, since the warnings need a few dozen samples.
_FIRST_LOOK_S = 0.06  # An idle GPU needs about this long to raise its clocks.
# The host's times are secondary, so they get at most this many rounds, and this share of the time that the GPU's took.
_MOST_HOST_ROUNDS = 200
_HOST_TIME_SHARE = 0.25
_ABOUT_EVENTS = (
    "These times are between CUDA events instead: they include launch latency and gaps, and miss non-blocking streams."
)


def bench(
    *functions: Candidate | Mapping[str, Candidate],
    l2: Literal["cold", "warm"] = "cold",
    seconds: float = 0.4,
    precision: float = 0.005,
) -> Benchmark:
    """Time callables, or a mapping of names to callables, in turns. Each is called at least 17 times.

    Sampling stops once each median GPU time is known to within the share `precision`, or after `seconds` a function.
    """
    candidates = _named(functions)
    if l2 not in ("cold", "warm") or not seconds > 0 or not precision >= 0:
        raise GpuwhyError('l2 is "cold" or "warm", seconds is above 0, and precision is a share such as 0.01.')
    warnings = []
    with closing(Gpu()) as gpu:
        run = _Run(list(candidates.values()), gpu, flushes=l2 == "cold")
        first_calls = run.first_calls()
        monitor = NvmlMonitor(gpu.bus_ids())
        with ExitStack() as tracing:
            try:
                recording: Recording | None = tracing.enter_context(record())
            except GpuwhyError as error:
                recording = None
                warnings.append(Caution("events", f"{error} {_ABOUT_EVENTS}"))
            began = time.perf_counter()
            on_gpu = run.sample(recording, monitor, seconds * len(candidates), precision)
            took = time.perf_counter() - began
        # Tracing slows the host, so the host's times are taken without it.
        on_host = run.rounds(
            until=time.perf_counter() + _HOST_TIME_SHARE * took, most=min(len(on_gpu.times), _MOST_HOST_ROUNDS)
        )
    warnings += _cautions(monitor)
    measured = _Measured(on_gpu, np.array(on_host), first_calls)
    timings = tuple(measured.timing(index, name) for index, name in enumerate(candidates))
    return Benchmark("cupti" if on_gpu.records else "events", l2, timings, tuple(warnings))


def _named(functions: tuple[Candidate | Mapping[str, Candidate], ...]) -> dict[str, Candidate]:
    """Return the functions by name. A name that is taken already gets the function's number added."""
    named: dict[str, Candidate] = {}
    for given in functions:
        by_name = given if isinstance(given, Mapping) else {getattr(given, "__name__", "function").strip("<>"): given}
        for name, function in by_name.items():
            if not callable(function):
                raise GpuwhyError("bench takes a function and not its result. Write bench(lambda: f(x)).")
            unique_name = f"{name} {len(named) + 1}" if name in named else str(name)
            named[unique_name] = function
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
    """Wait for any JAX arrays in a result. JAX returns before it has even launched, so a sync is not enough."""
    if isinstance(result, tuple | list | dict):
        for item in result.values() if isinstance(result, dict) else result:
            _wait_for(item)
    elif hasattr(type(result), "block_until_ready"):
        result.block_until_ready()  # type: ignore[attr-defined]


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _GpuSamples(NamedTuple):
    """These are the GPU's times, with a line for each round and a column for each function."""

    times: Times
    warmup_rounds: int
    records: Attributed | None  # There are none where the times come from events.

    @property
    def warm_times(self) -> Times:
        return self.times[self.warmup_rounds :]

    def warm_calls(self, function: int) -> Rows:
        """Return the places of a function's warm calls among all timed calls, by which `records` has them."""
        places = np.arange(self.times.size).reshape(self.times.shape)
        return places[self.warmup_rounds :, function]

    def are_within(self, precision: float) -> bool:
        if len(self.warm_times) < _FEWEST_WARM_ROUNDS:
            return False
        return all(estimate(times).is_within(precision, GPU_TIMER_NS) for times in self.warm_times.T)


@dataclass
class _Run:
    """A run calls the functions in rounds. In a round each is called once, so that all meet the same conditions."""

    functions: list[Candidate]
    gpu: Gpu
    flushes: bool

    def first_calls(self) -> list[int]:
        """Call each function once, and return how long each took. A first call may create the context."""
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

    def call(self, function: Candidate, recording: Recording | None, with_events: bool) -> _CallTimes:
        """Call a function, and return the nanoseconds until it returned, until its work ended, and between events."""
        if self.flushes:
            self.gpu.flush_l2()
        if with_events:
            self.gpu.record_event(START_EVENT)
        start = time.time_ns()
        result = function()
        returned = time.time_ns()
        _wait_for(result)
        if with_events:
            self.gpu.record_event(END_EVENT)
        self.gpu.synchronize()
        done = time.time_ns()
        if recording:
            recording.mark(UNTIL_DONE, start, done)
            recording.mark(UNTIL_RETURN, start, returned)
        return returned - start, done - start, self.gpu.between_events_ns() if with_events else 0

    def rounds(
        self,
        until: float,
        least: int = _FEWEST_ROUNDS,
        most: float = math.inf,
        recording: Recording | None = None,
        with_events: bool = False,
    ) -> list[list[_CallTimes]]:
        """Make `least` rounds, and then more until there are `most` or the clock reads `until`."""
        done: list[list[_CallTimes]] = []
        with _without_garbage_collection():
            while len(done) < least or (len(done) < most and time.perf_counter() < until):
                done.append([self.call(function, recording, with_events) for function in self.functions])
        return done

    def sample(
        self, recording: Recording | None, monitor: NvmlMonitor, seconds: float, precision: float
    ) -> _GpuSamples:
        """Make rounds until the GPU's times are precise, or for `seconds`. Without a recording, use events."""
        start = time.perf_counter()
        next_look = _FIRST_LOOK_S
        done: list[list[_CallTimes]] = []
        while True:
            done += self.rounds(
                until=start + min(next_look, seconds),
                least=1 if done else _FEWEST_ROUNDS,
                recording=recording,
                with_events=not recording,
            )
            monitor.look()
            samples = _gpu_samples(done, recording)
            if precision > 0 and samples.are_within(precision):
                return samples
            elapsed = time.perf_counter() - start
            if elapsed >= seconds:
                return samples
            next_look = 2 * elapsed  # Looks grow rarer, since each reads the whole recording.


def _gpu_samples(rounds: list[list[_CallTimes]], recording: Recording | None) -> _GpuSamples:
    records = attribute(recording.so_far()) if recording else None
    times = records.busy.reshape(len(rounds), -1) if records else np.array(rounds)[:, :, _BETWEEN_EVENTS]
    return _GpuSamples(times, max(map(warmup_length, times.T)), records)


@dataclass(frozen=True)
class _Measured:
    """This is all that a run has measured. `on_host` is indexed by round, by function, and by a call's three times."""

    on_gpu: _GpuSamples
    on_host: Times
    first_calls: list[int]

    def timing(self, function: int, name: str) -> Timing:
        gpu_times = self.on_gpu.warm_times[:, function]
        warnings = cautions_about(gpu_times)
        kernels: tuple[KernelTiming, ...] = ()
        if self.on_gpu.records:
            calls = self.on_gpu.warm_calls(function)
            kernels = _kernel_timings(self.on_gpu.records, calls)
            warnings += _cautions_about_work(kernels, self.on_gpu.records.blocked_in(calls))
        return Timing(
            name=name,
            gpu=estimate(gpu_times),
            launch=estimate(self.on_host[:, function, _LAUNCH]),
            latency=estimate(self.on_host[:, function, _LATENCY]),
            kernels=kernels,
            first_call_ns=self.first_calls[function],
            warmup_calls=self.on_gpu.warmup_rounds,
            ratio=self._ratio_to_first(function),
            warnings=tuple(warnings),
        )

    def _ratio_to_first(self, function: int) -> Ratio | None:
        first_times = self.on_gpu.warm_times[:, 0]
        if function == 0 or not first_times.all():
            return None
        # The two calls of a round share their conditions, so their ratio is free of drift.
        return Ratio(*median_interval(self.on_gpu.warm_times[:, function] / first_times))


def _kernel_timings(records: Attributed, calls: Rows) -> tuple[KernelTiming, ...]:
    """Return a timing for each kernel that these calls ran, the longest first."""
    timings = [
        KernelTiming(name, float(runs[calls].mean()), estimate(records.kernel_times[name][calls]))
        for name, runs in records.kernel_runs.items()
        if runs[calls].any()
    ]
    return tuple(sorted(timings, key=lambda timing: -timing.time.median_ns))


def _cautions_about_work(kernels: tuple[KernelTiming, ...], blocked_in: str | None) -> Iterator[Caution]:
    if not kernels:
        yield Caution("no-gpu-work", "It launched nothing on the GPU.")
    elif blocked_in:
        text = f"It waits for the GPU inside, in {blocked_in}, so its launch time includes GPU time."
        yield Caution("sync-inside", text)
