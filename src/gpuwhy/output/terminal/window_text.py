"""The lines which say that a result is about only a window, and what the other windows of a large file show."""

from gpuwhy.answers.report.report import Report
from gpuwhy.answers.report.survey import Survey, SurveyedWindow
from gpuwhy.answers.result import Result
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.support.units import counted, duration, percent
from gpuwhy.trace.window import Window

# Windows are said to agree if their steps differ by less than this share, and their first finding is the same.
_ALIKE_SHARE = 0.1


def window_sentence(window: Window) -> str:
    """Say where the trace ends, which is not its length: a report counts from the first call, and a window from 0."""
    end = duration(window.trace_ns)
    if window.is_automatic:
        return (
            f"The trace is too much for memory, so this is only the window {window}. "
            f"--window chooses another, up to the trace's end at {end}."
        )
    if window.start_ns == 0 and window.end_ns >= window.trace_ns:
        return f"The window {window} holds the whole trace."
    return f"This is only the window {window} of a trace that ends at {end}."


def show_window(screen: Screen, result: object) -> None:
    """Open a result with its window. A report has that in its verdict."""
    if isinstance(result, Result) and result.window and not isinstance(result, Report):
        screen.paragraph(window_sentence(result.window), style="yellow" if result.window.is_automatic else "dim")


def show_window_of_report(screen: Screen, report: Report) -> None:
    if report.window and report.survey:
        screen.paragraph(_survey_sentences(report.survey, report.window), style="yellow")
    elif report.window:
        screen.paragraph(window_sentence(report.window), style="dim")


def _survey_sentences(survey: Survey, window: Window) -> str:
    share = percent(survey.analyzed_records, survey.records)
    agreement = "They agree, and this is" if _agree(survey) else "They differ, and this is the most typical,"
    return (
        f"The trace ends at {duration(window.trace_ns)}. Its {survey.records:,} records are too many for memory, so "
        f"{counted(len(survey.windows), 'window')} across it, with {share} of them, "
        + (f"were analysed. {agreement} {window}." if len(survey.windows) > 1 else f"was analysed: {window}.")
    )


def _agree(survey: Survey) -> bool:
    if len({(window.finding, window.steps > 0) for window in survey.windows}) > 1:
        return False
    times = [window.wall_ns / max(window.steps, 1) for window in survey.windows]
    return max(times) <= (1 + _ALIKE_SHARE) * min(times)


def show_surveyed_windows(screen: Screen, report: Report, everything: bool) -> None:
    """List the windows of a large file, where that says more than the verdict."""
    survey = report.survey
    if not survey or not report.window or (_agree(survey) and not everything):
        return
    screen.heading("Windows across the trace")
    rows = [_row(window, report.window.trace_ns) for window in survey.windows]
    screen.table([("--window", "steps", "each", "GPU busy", "first finding"), *rows], "<>>><", has_header=True)


def _row(window: SurveyedWindow, trace_ns: int) -> tuple[str, ...]:
    return (
        str(Window(window.start_ns, window.end_ns, trace_ns)),
        f"{window.steps:,}" if window.steps else "-",
        duration(window.wall_ns / window.steps) if window.steps else "-",
        percent(window.gpu_busy_ns, window.gpu_available_ns),
        window.finding or "none",
    )
