"""The public names. Every field of a result is also a key of its JSON."""

from gpuwhy.answers.explain import explain
from gpuwhy.answers.explain_activity import ActivityExplanation
from gpuwhy.answers.explain_call import CallExplanation
from gpuwhy.answers.overlap import Overlap, overlap
from gpuwhy.answers.report import Report, report
from gpuwhy.answers.scan import Scan, scan
from gpuwhy.answers.summary import SummaryExplanation, SummaryReport
from gpuwhy.answers.whatif import WhatIf, whatif
from gpuwhy.findings.ranking import Finding
from gpuwhy.readers.detect import load
from gpuwhy.trace.errors import GpuwhyError
from gpuwhy.trace.model import Trace

__all__ = [
    "ActivityExplanation",
    "CallExplanation",
    "Finding",
    "GpuwhyError",
    "Overlap",
    "Report",
    "Scan",
    "SummaryExplanation",
    "SummaryReport",
    "Trace",
    "WhatIf",
    "explain",
    "load",
    "overlap",
    "report",
    "scan",
    "whatif",
]
