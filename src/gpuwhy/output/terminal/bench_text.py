"""Benchmarks of functions and programs."""

from collections.abc import Iterable

from gpuwhy.answers.robust_statistics import Estimate
from gpuwhy.experiments.bench.program import ProgramBenchmark
from gpuwhy.experiments.bench.results import Benchmark, Caution
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_KERNELS_SHOWN = 8


def _exact(ns: float) -> str:
    return f"{ns / 1000:.2f} µs" if 1000 <= ns < 100_000 else duration(ns)


def _cells(time: Estimate) -> tuple[str, str]:
    reach = max(time.high_ns - time.median_ns, time.median_ns - time.low_ns)
    return _exact(time.median_ns), f"±{reach / time.median_ns:.1%}" if time.median_ns and time.samples > 1 else ""


def _warn(screen: Screen, cautions: Iterable[Caution]) -> None:
    for caution in cautions:
        screen.paragraph(caution.text, "  ! ", "yellow")


def show_benchmark(screen: Screen, benchmark: Benchmark) -> None:
    what = "GPU time" if benchmark.method == "cupti" else "between events"
    for timing in benchmark.timings:
        screen.paragraph(f"{timing.name}: {' '.join(_cells(timing.gpu)).strip()} {what}", style="bold")
        if ratio := timing.ratio:
            first = benchmark.timings[0].name
            screen.paragraph(f"{ratio.median:.3f} times that of {first} ({ratio.low:.3f} to {ratio.high:.3f})", "  ")
        rows = [
            (short_name(k.name) + f" ×{k.runs_per_call:.4g}" * (k.runs_per_call != 1), *_cells(k.time))
            for k in timing.kernels[:_KERNELS_SHOWN]
        ]
        rows += [("host, until it returns", *_cells(timing.launch)), ("end to end", *_cells(timing.latency))]
        screen.table([*rows, ("first call", _exact(timing.first_call_ns), "")], "<>>")
        _warn(screen, timing.warnings)
    timing = benchmark.timings[0]
    calls = f"{counted(timing.gpu.samples, 'call')} after {timing.warmup_calls + 1:,} to warm up"
    screen.paragraph(f"Medians with 95% intervals, from {calls}; L2 {benchmark.l2}.", style="dim")
    _warn(screen, benchmark.warnings)


def show_program_benchmark(screen: Screen, benchmark: ProgramBenchmark, everything: bool) -> None:
    busy = " ".join(_cells(benchmark.gpu_busy)).strip()
    screen.paragraph(f"{benchmark.program}: {counted(benchmark.runs, 'run')}, GPU busy {busy} in each", style="bold")
    for title, items in (("kernel", benchmark.kernels), ("range", benchmark.ranges)):
        rows = [
            (short_name(item.name), f"{item.per_run:,g}", *_cells(item.time), _exact(item.first_ns))
            for item in items[: None if everything else _KERNELS_SHOWN]
        ]
        if rows:
            screen.line()
            screen.table([(title, "a run", "each, warm", "", "first"), *rows], "<>>>>", has_header=True)
    screen.line()
    interval = "95% intervals" if benchmark.runs >= 6 else "their extremes"
    screen.paragraph(f"Medians over the runs, with {interval}. Ranges include the cost of tracing.", style="dim")
    _warn(screen, benchmark.warnings)
