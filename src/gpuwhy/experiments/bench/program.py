"""Times a program's kernels and ranges over repeated runs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.result import Result
from gpuwhy.answers.robust_statistics import Estimate, estimate, warmup_length
from gpuwhy.causes.scope import annotation_counts
from gpuwhy.columns.arrays import Array, order_by, run_starts
from gpuwhy.experiments.bench.results import GPU_TIMER_NS, Caution, cautions_about
from gpuwhy.platforms.names import short_name
from gpuwhy.recording.child import StartError
from gpuwhy.recording.recorder import recorder
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind

_FEWEST_RUNS = 3
_PRECISION = 0.01
_RANGES = 20
_NOTABLE = 0.05


@dataclass(frozen=True)
class RepeatedTiming:
    """`time` is that of one warm instance. Runs differ more than instances do, so a sample is a run's median."""

    name: str
    per_run: float
    time: Estimate
    first_ns: int


@dataclass(frozen=True)
class ProgramBenchmark(Result):
    program: str
    runs: int
    gpu_busy: Estimate
    kernels: tuple[RepeatedTiming, ...]
    ranges: tuple[RepeatedTiming, ...]
    warnings: tuple[Caution, ...]


@dataclass(frozen=True)
class _OneRun:
    """Each series is in the order of time."""

    gpu_busy: int
    kernels: dict[str, Array]
    ranges: dict[str, Array]

    @classmethod
    def of(cls, trace: Trace, range_name: str | None) -> "_OneRun":
        analysis = Analysis(trace)
        graph = analysis.graph
        scope, program = analysis.scope(range_name), graph.program
        work = program.activities.rows(scope.activities & (program.activities.kind == ActivityKind.KERNEL))
        work = work.rows(order_by(work.name))
        firsts = np.flatnonzero(run_starts(work.name))
        kernels = dict(
            zip((program.strings[n] for n in work.name[firsts]), np.split(work.duration, firsts[1:]), strict=False)
        )
        names = list(annotation_counts(graph))[:_RANGES] if range_name is None else [range_name]
        spans = {name: analysis.scope(name).spans(graph.time) for name in names}
        return cls(scope.gpu_busy_ns, kernels, {name: end - start for name, (start, end) in spans.items()})


def bench_program(
    command: Sequence[str], runs: int | None, seconds: float, range_name: str | None, warn: Callable[[str], None]
) -> ProgramBenchmark:
    done, deadline = list[_OneRun](), time.perf_counter() + seconds
    while True:
        with recorder() as session:
            if status := session.run(command, silent=True):
                raise StartError(
                    f"{command[0]} exited with status {status} in run {len(done) + 1}. Run it alone.", status
                )
            reasons: list[str] = []
            if not (trace := session.trace_or_reason(command, reasons.append)):
                raise GpuwhyError(reasons[0])
        for reason in reasons if not done else ():
            warn(reason)
        done.append(_OneRun.of(trace, range_name))
        result = summarize(trace.origin.program, done)
        is_tight = all(
            kernel.time.is_within(_PRECISION, GPU_TIMER_NS)
            for kernel in result.kernels
            if _matters(kernel, result.gpu_busy)
        )
        if len(done) == runs or (
            runs is None and len(done) >= _FEWEST_RUNS and (is_tight or time.perf_counter() > deadline)
        ):
            return result


def _matters(kernel: RepeatedTiming, busy: Estimate) -> bool:
    return kernel.per_run * kernel.time.median_ns >= _NOTABLE * busy.median_ns


def summarize(program: str, runs: list[_OneRun]) -> ProgramBenchmark:
    busy, kernels = estimate(np.array([run.gpu_busy for run in runs])), _repeated([run.kernels for run in runs])
    warnings = []
    for kernel in (kernel for kernel in kernels if _matters(kernel, busy) and kernel.name in runs[-1].kernels):
        series = runs[-1].kernels[kernel.name]
        found = cautions_about(series[warmup_length(series) :])
        warnings += [Caution(caution.kind, f"{short_name(kernel.name)}: {caution.text}") for caution in found]
    if not kernels:
        warnings.append(Caution("no-gpu-work", "It ran no kernel."))
    return ProgramBenchmark(program, len(runs), busy, kernels, _repeated([run.ranges for run in runs]), tuple(warnings))


def _repeated(runs: list[dict[str, Array]]) -> tuple[RepeatedTiming, ...]:
    found = []
    for name in dict.fromkeys(name for run in runs for name in run):
        series = [run[name] for run in runs if name in run]
        medians = np.array([np.median(times[warmup_length(times) :]) for times in series])
        first = round(np.median([times[0] for times in series]))
        found.append(RepeatedTiming(name, sum(map(len, series)) / len(runs), estimate(medians), first))
    return tuple(sorted(found, key=lambda repeated: -repeated.per_run * repeated.time.median_ns))
