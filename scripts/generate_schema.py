"""Prints the JSON Schema of what `--json` prints, from the result types. `make generated` ships it with the package."""

import json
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


if __name__ == "__main__":
    print(json.dumps(results_schema(), indent=1, sort_keys=True))
