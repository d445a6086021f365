"""Results show themselves: `print` and Jupyter give what the command line would."""

import io
from collections.abc import Callable
from typing import Any

from gpuwhy.answers.diff.diff import Diff
from gpuwhy.answers.explain.activity import ActivityExplanation
from gpuwhy.answers.explain.call import CallExplanation
from gpuwhy.answers.overlap.overlap import Overlap
from gpuwhy.answers.ranks.job import JobReport
from gpuwhy.answers.report.report import Report
from gpuwhy.answers.scan.scan import Scan
from gpuwhy.answers.summary_log import SummaryExplanation, SummaryReport
from gpuwhy.answers.whatif import WhatIf
from gpuwhy.experiments.bench.results import Benchmark
from gpuwhy.output.terminal.bench_text import show_benchmark
from gpuwhy.output.terminal.diff_text import show_diff
from gpuwhy.output.terminal.explain_text import show_explanation
from gpuwhy.output.terminal.job_text import show_job
from gpuwhy.output.terminal.overlap_text import show_overlap
from gpuwhy.output.terminal.report_text import show_report
from gpuwhy.output.terminal.scan_text import show_scan
from gpuwhy.output.terminal.screen import Page
from gpuwhy.output.terminal.whatif_text import show_whatif

_SHOWN_BY: dict[tuple[type, ...], Callable[[Page, Any], None]] = {
    (Benchmark,): show_benchmark,
    (Diff,): show_diff,
    (JobReport,): show_job,
    (WhatIf,): show_whatif,
    (Scan,): lambda page, scan: show_scan(page, scan, everything=False),
    (Overlap,): lambda page, overlap: show_overlap(page, overlap, ""),
    (Report, SummaryReport): lambda page, report: show_report(page, report, ""),
    (ActivityExplanation, CallExplanation, SummaryExplanation): lambda page, why: show_explanation(page, why, "", None),
}


def page_of(result: object) -> Page:
    page = Page(io.StringIO(), suggests_commands=False)
    next(show for kinds, show in _SHOWN_BY.items() if isinstance(result, kinds))(page, result)
    return page


def show_results_as_text() -> None:
    """Added from here, since results know nothing of how they are presented."""
    methods = {
        "__str__": lambda result: page_of(result).text(),
        "_repr_pretty_": lambda result, printer, _: printer.text(str(result)),
        "_repr_html_": lambda result: page_of(result).html(),
    }
    for kind in (kind for kinds in _SHOWN_BY for kind in kinds):
        for name, method in methods.items():
            setattr(kind, name, method)
