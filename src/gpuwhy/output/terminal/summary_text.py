"""Answers from a log of totals, as text."""

from gpuwhy.answers.summary_log import SummaryExplanation, SummaryReport
from gpuwhy.output.terminal.quality_text import show_quality
from gpuwhy.output.terminal.screen import Screen, command
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_ROWS_SHOWN = 5
_LONGEST_NAME_IN_HEADLINE = 70
# An activity's name gets what is left of the screen's width after this many characters.
_REST_OF_ACTIVITY_ROW = 30


def show_summary(screen: Screen, report: SummaryReport, file: str, everything: bool = False) -> None:
    scope = report.scope
    runs = f", added up over {scope.instances} runs" if scope.instances > 1 else ""
    name = scope.range or report.program or "log"
    screen.paragraph(f"{name}: totals from {report.tracer_title}{runs}", style="bold")
    if not report.api_calls and not report.activities:
        screen.paragraph("It profiled no API calls and no kernels.")
    if report.conclusions:
        screen.heading("What the totals show")
        for conclusion in report.conclusions:
            screen.paragraph(conclusion, "  - ")
    _show_totals(screen, report, None if everything else _ROWS_SHOWN)
    show_quality(screen, report.quality)
    screen.line()
    screen.paragraph("Wall time, idle time, overlap and what a fix would gain need a full trace.")
    one_run = [command("report", file, list(scope.ranges)[-1])] if scope.instances > 1 else []
    screen.suggest(*one_run, "gpuwhy run YOUR_PROGRAM")


def _show_totals(screen: Screen, report: SummaryReport, most_rows: int | None) -> None:
    if report.api_calls:
        screen.heading("API calls (these times include waiting; never add them to the GPU's)")
        calls = [(call.name, f"{call.calls:,}", duration(call.total_ns)) for call in report.api_calls[:most_rows]]
        screen.table(calls, "<>>")
    if report.activities:
        screen.heading("GPU activities")
        name_width = screen.width - _REST_OF_ACTIVITY_ROW
        activities = [
            (short_name(total.name, name_width), f"{total.count:,}", duration(total.ns))
            for total in report.activities[:most_rows]
        ]
        screen.table(activities, "<>>")


def show_summary_explanation(screen: Screen, result: SummaryExplanation) -> None:
    each = f", {duration(result.total_ns / result.calls)} each" if result.calls > 1 else ""
    name = short_name(result.name, _LONGEST_NAME_IN_HEADLINE)
    screen.paragraph(f"{name}: {counted(result.calls, 'time')}, {duration(result.total_ns)}{each}", style="bold")
    screen.paragraph(result.verdict)
    if result.waiting_ns:
        screen.paragraph("That is an estimate from totals. The call's time includes GPU time, so never add the two.")
