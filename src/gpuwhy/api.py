"""The public names. Every field of a result is also a key of its JSON."""

from gpuwhy.answers.diff.diff import Diff, diff
from gpuwhy.answers.explain.activity import ActivityExplanation
from gpuwhy.answers.explain.call import CallExplanation
from gpuwhy.answers.explain.explain import explain
from gpuwhy.answers.overlap.overlap import Overlap, overlap
from gpuwhy.answers.ranks.job import JobReport, report_job
from gpuwhy.answers.report.report import Report, report
from gpuwhy.answers.scan.scan import Scan, scan
from gpuwhy.answers.summary_log import SummaryExplanation, SummaryReport
from gpuwhy.answers.whatif import WhatIf, whatif
from gpuwhy.experiments.bench.function import bench
from gpuwhy.experiments.bench.results import Benchmark
from gpuwhy.findings.ranking import Finding
from gpuwhy.output.display import show_results_as_text
from gpuwhy.output.html.document import in_a_notebook
from gpuwhy.readers.loading import load
from gpuwhy.recording.in_process import Recording, record
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace

__all__ = [
    "ActivityExplanation",
    "Benchmark",
    "CallExplanation",
    "Diff",
    "Finding",
    "GpuwhyError",
    "JobReport",
    "Overlap",
    "Recording",
    "Report",
    "Scan",
    "SummaryExplanation",
    "SummaryReport",
    "Trace",
    "WhatIf",
    "bench",
    "diff",
    "explain",
    "load",
    "overlap",
    "record",
    "report",
    "report_job",
    "scan",
    "whatif",
]

show_results_as_text()
Trace._repr_html_ = in_a_notebook  # type: ignore[attr-defined]
