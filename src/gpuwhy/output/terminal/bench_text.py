"""Benchmarks of functions and programs."""

from collections.abc import Iterable

from gpuwhy.answers.robust_statistics import Estimate
from gpuwhy.experiments.bench.program import ProgramBenchmark
from gpuwhy.experiments.bench.results import Benchmark, Caution
from gpuwhy.output.terminal.screen import Page
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_KERNELS_SHOWN = 8


def _exact(ns: float) -> str:
    return f"{ns / 1000:.2f} µs" if 1000 <= ns < 100_000 else duration(ns)


def _cells(time: Estimate) -> tuple[str, str]:
    reach = max(time.high_ns - time.median_ns, time.median_ns - time.low_ns)
    return _exact(time.median_ns), f"±{reach / time.median_ns:.1%}" if time.median_ns and time.samples > 1 else ""


def _warn(page: Page, cautions: Iterable[Caution]) -> None:
    for caution in cautions:
        page.paragraph(caution.text, "  ! ", "yellow")


def show_benchmark(page: Page, benchmark: Benchmark) -> None:
    what = "GPU time" if benchmark.method == "cupti" else "between events"
    for timing in benchmark.timings:
        page.paragraph(f"{timing.name}: {' '.join(_cells(timing.gpu)).strip()} {what}", style="bold")
        if ratio := timing.ratio:
            first = benchmark.timings[0].name
            page.paragraph(f"{ratio.median:.3f} times that of {first} ({ratio.low:.3f} to {ratio.high:.3f})", "  ")
        rows = [
            (short_name(k.name) + f" ×{k.runs_per_call:.4g}" * (k.runs_per_call != 1), *_cells(k.time))
            for k in timing.kernels[:_KERNELS_SHOWN]
        ]
        rows += [("host, until it returns", *_cells(timing.launch)), ("end to end", *_cells(timing.latency))]
        page.table([*rows, ("first call", _exact(timing.first_call_ns), "")], "<>>")
        _warn(page, timing.warnings)
    timing = benchmark.timings[0]
    calls = f"{counted(timing.gpu.samples, 'call')} after {timing.warmup_calls + 1:,} to warm up"
    page.paragraph(f"Medians with 95% intervals, from {calls}; L2 {benchmark.l2}.", style="dim")
    _warn(page, benchmark.warnings)


def show_program_benchmark(page: Page, benchmark: ProgramBenchmark, everything: bool) -> None:
    busy = " ".join(_cells(benchmark.gpu_busy)).strip()
    page.paragraph(f"{benchmark.program}: {counted(benchmark.runs, 'run')}, GPU busy {busy} in each", style="bold")
    for title, items in (("kernel", benchmark.kernels), ("range", benchmark.ranges)):
        rows = [
            (short_name(item.name), f"{item.per_run:,g}", *_cells(item.time), _exact(item.first_ns))
            for item in items[: None if everything else _KERNELS_SHOWN]
        ]
        if rows:
            page.line()
            page.table([(title, "a run", "each, warm", "", "first"), *rows], "<>>>>", has_header=True)
    page.line()
    interval = "95% intervals" if benchmark.runs >= 6 else "their extremes"
    page.paragraph(f"Medians over the runs, with {interval}. Ranges include the cost of tracing.", style="dim")
    _warn(page, benchmark.warnings)
