"""What makes large traces fast must not change any answer."""

import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from simulator import Simulation, random_program

import gpuwhy
from gpuwhy.answers.common import activities_on
from gpuwhy.answers.report.report import contexts_of
from gpuwhy.causes.path import by_category
from gpuwhy.columns import compact
from gpuwhy.findings.ranking import problems_in
from gpuwhy.output.json_text import to_json
from gpuwhy.readers.export_size import expected_records
from gpuwhy.support import threads

RECORDINGS = [
    "features.v1.gpuwhy",
    "feed.pageable.json.gz",
    "fork_join.base.sqlite.gz",
    "host_func.callbacks.sqlite.gz",
]


@pytest.mark.parametrize("name", RECORDINGS)
def test_threads_blocks_and_mapped_columns_give_the_same_report(fixtures, monkeypatch, name):
    plain = gpuwhy.report(gpuwhy.load(fixtures / name))
    monkeypatch.setattr(threads, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(threads, "_BLOCK", 37)
    monkeypatch.setattr(compact, "_WORTH_MAPPING", 0)
    assert gpuwhy.report(gpuwhy.load(fixtures / name)) == plain


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_pooled_path_has_the_totals_of_the_whole_one(fixtures, name):
    context, _ = contexts_of(gpuwhy.load(fixtures / name), None)
    pooled, whole = context.scope.pooled_path, context.scope.recorded_path
    assert len(pooled.node) < len(whole.node)
    assert by_category(pooled) == by_category(whole)
    assert activities_on(context.program, pooled) == activities_on(context.program, whole)


def test_a_sweep_gives_the_times_of_the_full_scheduler(fixtures):
    traces = [Simulation(random_program(seed)).trace for seed in range(15)]
    swept = 0
    for trace in [*traces, *(gpuwhy.load(fixtures / name) for name in RECORDINGS)]:
        context, whole = contexts_of(trace, None)
        for problem in filter(lambda problem: problem.edit, problems_in(context, whole).values()):
            plan = context.replayer.untraced()
            problem.edit(plan)
            assert np.array_equal(plan.run().time, plan.into_times())
            swept += context.replayer.lags.steps is not None
    assert swept >= 5


def test_memory_that_is_faulted_in_meanwhile_keeps_its_content(fixtures, command):
    Path("export").write_bytes(gzip.decompress((fixtures / "tiny_kernels.launches.sqlite.gz").read_bytes()))
    trace = gpuwhy.load("export")
    assert expected_records(Path("export")) == len(trace.calls) + len(trace.activities)
    assert [expected_records(path) for path in (fixtures / RECORDINGS[0], Path("missing"), Path())] == [0, 0, 0]
    assert command("report", "export", "--json").stdout == to_json(gpuwhy.report(trace)) + "\n"
    program = """
import numpy
from gpuwhy import _core
_core.fault_in_ahead(100 << 20)
arrays = [numpy.full(1 << 20, 255, numpy.uint8) for _ in range(100)]
assert all(array.min() == 255 for array in arrays)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
