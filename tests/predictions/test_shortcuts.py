"""What makes large traces fast must not change any answer."""

import numpy as np
import pytest
from simulator import Simulation, random_program

import gpuwhy
from gpuwhy.answers.common import activities_on
from gpuwhy.answers.report import cases_of
from gpuwhy.causes.path import by_category
from gpuwhy.findings.ranking import problems_in
from gpuwhy.trace import background, compact

RECORDINGS = [
    "features.v1.gpuwhy",
    "feed.pageable.json.gz",
    "fork_join.base.sqlite.gz",
    "host_func.callbacks.sqlite.gz",
]


@pytest.mark.parametrize("name", RECORDINGS)
def test_threads_blocks_and_mapped_columns_give_the_same_report(fixtures, monkeypatch, name):
    plain = gpuwhy.report(gpuwhy.load(fixtures / name))
    monkeypatch.setattr(background, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(background, "_BLOCK", 37)
    monkeypatch.setattr(compact, "_WORTH_MAPPING", 0)
    assert gpuwhy.report(gpuwhy.load(fixtures / name)) == plain


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_pooled_path_has_the_totals_of_the_whole_one(fixtures, name):
    case, _ = cases_of(gpuwhy.load(fixtures / name), None)
    pooled, whole = case.scope.pooled_path, case.scope.recorded_path
    assert len(pooled.node) < len(whole.node)
    assert by_category(pooled) == by_category(whole)
    assert activities_on(case.program, pooled) == activities_on(case.program, whole)


def test_a_sweep_gives_the_times_of_the_full_scheduler(fixtures):
    traces = [Simulation(random_program(seed)).trace for seed in range(15)]
    swept = 0
    for trace in [*traces, *(gpuwhy.load(fixtures / name) for name in RECORDINGS)]:
        case, whole = cases_of(trace, None)
        for problem in filter(lambda problem: problem.edit, problems_in(case, whole).values()):
            plan = case.replayer.untraced()
            problem.edit(plan)
            assert np.array_equal(plan.run().time, plan.into_times())
            swept += case.replayer.lags.steps is not None
    assert swept >= 5
