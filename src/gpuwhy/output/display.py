"""The methods by which `print` and Jupyter show a result as the command line would."""

import io
import itertools
from collections.abc import Callable
from typing import Any

from gpuwhy.answers.diff.diff import Diff
from gpuwhy.answers.explain.activity import ActivityExplanation
from gpuwhy.answers.explain.call import CallExplanation
from gpuwhy.answers.host.tree import HostExplanation
from gpuwhy.answers.kernels.listing import KernelListing
from gpuwhy.answers.overlap.overlap import Overlap
from gpuwhy.answers.ranks.job import JobReport
from gpuwhy.answers.report.report import Report
from gpuwhy.answers.result import Result
from gpuwhy.answers.scan.scan import Scan
from gpuwhy.answers.summary_log.explanation import SummaryExplanation
from gpuwhy.answers.summary_log.report import SummaryReport
from gpuwhy.answers.whatif import WhatIf
from gpuwhy.experiments.bench.results import Benchmark
from gpuwhy.experiments.trial.results import Trial
from gpuwhy.output.html.text_page import HtmlScreen
from gpuwhy.output.terminal.bench_text import show_benchmark
from gpuwhy.output.terminal.diff_text import show_diff
from gpuwhy.output.terminal.explain_text import show_explanation
from gpuwhy.output.terminal.job_text import show_job
from gpuwhy.output.terminal.kernels_text import show_kernels
from gpuwhy.output.terminal.overlap_text import show_overlap
from gpuwhy.output.terminal.report_text import show_report
from gpuwhy.output.terminal.scan_text import show_scan
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.output.terminal.trial_text import show_trial
from gpuwhy.output.terminal.whatif_text import show_whatif
from gpuwhy.output.terminal.window_text import show_window
from gpuwhy.output.terminal.withheld_text import show_withheld


def _show_explanation(screen: Screen, explanation: Any) -> None:
    show_explanation(screen, explanation, file="", range_name=None)


_SHOWN_BY: dict[tuple[type, ...], Callable[[Screen, Any], None]] = {
    (Benchmark,): show_benchmark,
    (Diff,): show_diff,
    (JobReport,): show_job,
    (Trial,): show_trial,
    (WhatIf,): show_whatif,
    (Scan,): lambda screen, scan: show_scan(screen, scan, everything=False),
    (KernelListing,): lambda screen, listing: show_kernels(screen, listing, file=""),
    (Overlap,): lambda screen, overlap: show_overlap(screen, overlap, file=""),
    (Report, SummaryReport): lambda screen, report: show_report(screen, report, file=""),
    (ActivityExplanation, CallExplanation, HostExplanation, SummaryExplanation): _show_explanation,
}


def text_of(result: Result) -> str:
    """Return the result's text. It suggests no commands, since a result has no file to name."""
    screen = Screen(io.StringIO(), suggests_commands=False)
    _show(screen, result)
    return screen.text()


def html_of(result: Result) -> str:
    screen = HtmlScreen()
    _show(screen, result)
    return screen.html()


def _show(screen: Screen, result: Result) -> None:
    show = next(show for kinds, show in _SHOWN_BY.items() if isinstance(result, kinds))
    show_window(screen, result)
    show(screen, result)
    show_withheld(screen, result)


def show_results_as_text() -> None:
    """Give each result type its display methods. They are added here, since results know nothing of presentation."""
    methods: dict[str, Callable[..., object]] = {
        "__str__": text_of,
        "_repr_pretty_": lambda result, printer, _: printer.text(str(result)),
        "_repr_html_": html_of,
    }
    for kind in itertools.chain.from_iterable(_SHOWN_BY):
        for name, method in methods.items():
            setattr(kind, name, method)
