"""Explains a CUDA timeline: why each call took as long as it did, what to change, and what that gains."""

# ruff: noqa: F405
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from gpuwhy.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The analysis loads on first use, so that the command line starts without NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'gpuwhy' has no attribute '{name}'")
        from gpuwhy import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
