"""Answers from a log of totals."""

from gpuwhy.answers.summary_log import SummaryExplanation, SummaryReport
from gpuwhy.output.terminal.quality_text import show_quality
from gpuwhy.output.terminal.screen import Page, command
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_ROWS_SHOWN = 5
_TRACERS = {"nvprof": "nvprof", "nsys": "Nsight Systems"}


def show_summary(page: Page, report: SummaryReport, file: str, everything: bool = False) -> None:
    scope, shown = report.scope, None if everything else _ROWS_SHOWN
    runs = f", added up over {scope.instances} runs" if scope.instances > 1 else ""
    name = scope.range or report.program or "log"
    page.paragraph(f"{name}: totals from {_TRACERS[report.tracer]}{runs}", style="bold")
    if not report.api_calls and not report.activities:
        page.paragraph("It profiled no API calls and no kernels.")
    if report.conclusions:
        page.heading("What the totals show")
        for conclusion in report.conclusions:
            page.paragraph(conclusion, "  - ")
    if report.api_calls:
        page.heading("API calls (these times include waiting; never add them to the GPU's)")
        rows = [(call.name, f"{call.calls:,}", duration(call.total_ns)) for call in report.api_calls[:shown]]
        page.table(rows, "<>>")
    if report.activities:
        page.heading("GPU activities")
        rows = [
            (short_name(t.name, page.width - 30), f"{t.count:,}", duration(t.ns)) for t in report.activities[:shown]
        ]
        page.table(rows, "<>>")
    show_quality(page, report.quality)
    page.line()
    page.paragraph("Wall time, idle time, overlap and what a fix would gain need a full trace.")
    one_run = [command("report", file, list(scope.ranges)[-1])] if scope.instances > 1 else []
    page.next(*one_run, "gpuwhy run YOUR_PROGRAM")


def show_summary_explanation(page: Page, result: SummaryExplanation) -> None:
    each = f", {duration(result.total_ns / result.calls)} each" if result.calls > 1 else ""
    times = counted(result.calls, "time")
    page.paragraph(f"{short_name(result.name, 70)}: {times}, {duration(result.total_ns)}{each}", style="bold")
    page.paragraph(result.verdict)
    if result.waiting_ns:
        page.paragraph("That is an estimate from totals. The call's time includes GPU time, so never add the two.")
