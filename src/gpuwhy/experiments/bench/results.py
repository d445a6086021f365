"""What a benchmark finds."""

from dataclasses import dataclass
from typing import Literal

from gpuwhy.answers.result import Result
from gpuwhy.answers.robust_statistics import Estimate, drift, two_modes
from gpuwhy.columns.types import Times
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import duration

# Times that differ by a few steps of the GPU's timer cannot be told apart. On an H200, 600 kernels of 100 µs all
# lasted a multiple of this, to within 1 ns.
GPU_TIMER_NS: Threshold[int] = 32


@dataclass(frozen=True)
class Caution:
    """A caution is a reason to doubt a benchmark. `kind` is for programs to test, and `text` for people to read."""

    kind: str
    text: str


@dataclass(frozen=True)
class KernelTiming:
    """This is the timing of one kernel, copy or memset. `time` is the total of its runs in one call."""

    name: str
    runs_per_call: float
    time: Estimate


@dataclass(frozen=True)
class Ratio:
    """This is a function's GPU time divided by the first function's, with a 95% interval from `low` to `high`."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Timing:
    """A timing says how long one call of a function takes.

    `gpu` is the time during which any of its work runs, `launch` the time until it returns, and `latency` the time
    until its work is done. `ratio` is None for the first function.
    """

    name: str
    gpu: Estimate
    launch: Estimate
    latency: Estimate
    kernels: tuple[KernelTiming, ...]
    first_call_ns: int
    warmup_calls: int
    ratio: Ratio | None
    warnings: tuple[Caution, ...]


@dataclass(frozen=True)
class Benchmark(Result):
    """A benchmark has a timing for each function, in the order given. `warnings` apply to all of them.

    In Python, the properties `gpu`, `launch`, `latency` and `kernels` are those of the first timing.
    """

    method: Literal["cupti", "events"]
    l2: Literal["cold", "warm"]
    timings: tuple[Timing, ...]
    warnings: tuple[Caution, ...]

    @property
    def gpu(self) -> Estimate:
        return self.timings[0].gpu

    @property
    def launch(self) -> Estimate:
        return self.timings[0].launch

    @property
    def latency(self) -> Estimate:
        return self.timings[0].latency

    @property
    def kernels(self) -> tuple[KernelTiming, ...]:
        return self.timings[0].kernels


def cautions_about(durations: Times) -> list[Caution]:
    """Warn if warm durations, in the order of time, drift or else fall into two modes."""
    change = drift(durations)
    if change is not None:
        text = f"The time drifted by {change:+.0%} during the run, so clocks or heat had not settled."
        return [Caution("drift", text)]
    modes = two_modes(durations, GPU_TIMER_NS)
    if modes:
        low, high = map(duration, modes)
        return [Caution("two-modes", f"The time has two modes, {low} and {high}, so its median says little.")]
    return []
