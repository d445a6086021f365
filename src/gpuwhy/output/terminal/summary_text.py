"""Answers from a log of totals."""

from gpuwhy.answers.summary_log import SummaryExplanation, SummaryReport
from gpuwhy.output.terminal.quality_text import show_quality
from gpuwhy.output.terminal.screen import Screen, command
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_ROWS_SHOWN = 5


def show_summary(screen: Screen, report: SummaryReport, file: str, everything: bool = False) -> None:
    scope, shown = report.scope, None if everything else _ROWS_SHOWN
    runs = f", added up over {scope.instances} runs" if scope.instances > 1 else ""
    name = scope.range or report.program or "log"
    screen.paragraph(f"{name}: totals from {report.tracer_title}{runs}", style="bold")
    if not report.api_calls and not report.activities:
        screen.paragraph("It profiled no API calls and no kernels.")
    if report.conclusions:
        screen.heading("What the totals show")
        for conclusion in report.conclusions:
            screen.paragraph(conclusion, "  - ")
    if report.api_calls:
        screen.heading("API calls (these times include waiting; never add them to the GPU's)")
        rows = [(call.name, f"{call.calls:,}", duration(call.total_ns)) for call in report.api_calls[:shown]]
        screen.table(rows, "<>>")
    if report.activities:
        screen.heading("GPU activities")
        rows = [
            (short_name(t.name, screen.width - 30), f"{t.count:,}", duration(t.ns)) for t in report.activities[:shown]
        ]
        screen.table(rows, "<>>")
    show_quality(screen, report.quality)
    screen.line()
    screen.paragraph("Wall time, idle time, overlap and what a fix would gain need a full trace.")
    one_run = [command("report", file, list(scope.ranges)[-1])] if scope.instances > 1 else []
    screen.next(*one_run, "gpuwhy run YOUR_PROGRAM")


def show_summary_explanation(screen: Screen, result: SummaryExplanation) -> None:
    each = f", {duration(result.total_ns / result.calls)} each" if result.calls > 1 else ""
    times = counted(result.calls, "time")
    screen.paragraph(f"{short_name(result.name, 70)}: {times}, {duration(result.total_ns)}{each}", style="bold")
    screen.paragraph(result.verdict)
    if result.waiting_ns:
        screen.paragraph("That is an estimate from totals. The call's time includes GPU time, so never add the two.")
