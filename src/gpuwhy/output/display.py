"""Results show themselves: `print` and Jupyter give what the command line would."""

import io
from collections.abc import Callable
from typing import Any

from gpuwhy.answers.diff import Diff
from gpuwhy.answers.explain_activity import ActivityExplanation
from gpuwhy.answers.explain_call import CallExplanation
from gpuwhy.answers.overlap import Overlap
from gpuwhy.answers.ranks.job import JobReport
from gpuwhy.answers.report import Report
from gpuwhy.answers.scan import Scan
from gpuwhy.answers.summary import SummaryExplanation, SummaryReport
from gpuwhy.answers.whatif import WhatIf
from gpuwhy.output.bench_text import show_benchmark
from gpuwhy.output.diff_text import show_diff
from gpuwhy.output.explain_text import show_explanation
from gpuwhy.output.job_text import show_job
from gpuwhy.output.overlap_text import show_overlap
from gpuwhy.output.page import Page
from gpuwhy.output.report_text import show_report
from gpuwhy.output.scan_text import show_scan
from gpuwhy.output.whatif_text import show_whatif
from gpuwhy.timing.results import Benchmark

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
