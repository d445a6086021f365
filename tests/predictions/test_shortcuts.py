"""What makes large traces fast must not change any answer."""

import numpy as np
import pytest
from simulator import Simulation, random_program

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.answers.common import activities_on
from gpuwhy.causes.path import by_category
from gpuwhy.columns import compact
from gpuwhy.findings.ranking import plausible_problems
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
    context, _ = Analysis(gpuwhy.load(fixtures / name)).contexts()
    pooled, whole = context.scope.pooled_path, context.scope.recorded_path
    assert len(pooled.node) < len(whole.node)
    assert by_category(pooled) == by_category(whole)
    assert activities_on(context.program, pooled) == activities_on(context.program, whole)


def test_a_sweep_gives_the_times_of_the_full_scheduler(fixtures):
    traces = [Simulation(random_program(seed)).trace for seed in range(15)]
    swept = 0
    for trace in [*traces, *(gpuwhy.load(fixtures / name) for name in RECORDINGS)]:
        context, whole = Analysis(trace).contexts()
        for problem in filter(lambda problem: problem.edit, plausible_problems(context, whole).values()):
            plan = context.replayer.untraced()
            problem.edit(plan)
            assert np.array_equal(plan.run().time, plan.into_times())
            swept += context.replayer.lags.node_order is not None
    assert swept >= 5
