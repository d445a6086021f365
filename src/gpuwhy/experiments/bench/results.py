"""What a benchmark finds."""

from dataclasses import dataclass
from typing import Literal

from gpuwhy.answers.result import Result
from gpuwhy.answers.robust_statistics import Estimate, drift, two_modes
from gpuwhy.columns.arrays import Array
from gpuwhy.support.units import duration

GPU_TIMER_NS = 32  # the step of the GPU's clock on recent chips


@dataclass(frozen=True)
class Caution:
    kind: str
    text: str


@dataclass(frozen=True)
class KernelTiming:
    """`time` is that of all its runs in one call."""

    name: str
    runs_per_call: float
    time: Estimate


@dataclass(frozen=True)
class Ratio:
    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Timing:
    """For one call: `gpu` is the time with its work running, `launch` until it returns, `latency` until all is done."""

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
    """With one function, `gpu`, `launch`, `latency` and `kernels` are its own."""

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


def cautions_about(series: Array) -> list[Caution]:
    if (change := drift(series)) is not None:
        return [
            Caution("drift", f"The time drifted by {change:+.0%} during the run, so clocks or heat had not settled.")
        ]
    if modes := two_modes(series, GPU_TIMER_NS):
        low, high = map(duration, modes)
        return [Caution("two-modes", f"The time has two modes, {low} and {high}, so its median says little.")]
    return []
