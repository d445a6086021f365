"""Writes the files that are generated from the code. `make generated` runs it, and a test holds them up to date."""

import json
from pathlib import Path
from typing import Any

import msgspec

import gpuwhy
from gpuwhy.answers.overlap.pipeline import Pipeline
from gpuwhy.experiments.bench.program import ProgramBenchmark
from gpuwhy.output.json_text import SCHEMA
from gpuwhy.recording.machine.calibration import Calibration

RESULTS = (
    gpuwhy.ActivityExplanation,
    gpuwhy.Benchmark,
    Calibration,
    gpuwhy.CallExplanation,
    gpuwhy.Diff,
    gpuwhy.JobReport,
    gpuwhy.Overlap,
    Pipeline,
    ProgramBenchmark,
    gpuwhy.Report,
    gpuwhy.Scan,
    gpuwhy.SummaryExplanation,
    gpuwhy.SummaryReport,
    gpuwhy.WhatIf,
)


def results_schema() -> dict[str, Any]:
    results, definitions = msgspec.json.schema_components(RESULTS)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A result of gpuwhy",
        "properties": {"schema": {"const": SCHEMA}},
        "required": ["schema"],
        "anyOf": results,
        "$defs": definitions,
    }


def generated_files() -> dict[Path, str]:
    """Return the content that each generated file should have."""
    root = Path(__file__).parents[1]
    return {root / "src/gpuwhy/results.schema.json": json.dumps(results_schema(), indent=1, sort_keys=True) + "\n"}


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, "utf-8")
