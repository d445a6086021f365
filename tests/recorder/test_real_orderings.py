"""Recordings of CUDA's rarer orderings from a real GPU, by gpuwhy and by Nsight Systems."""

from pathlib import Path

import numpy as np
import pytest
from order_checks import CHECKS, RECORDER_CHECKS

import gpuwhy
from gpuwhy.causes.build import build_graph
from gpuwhy.replay.machine import machine_of
from gpuwhy.replay.predict import Replayer

RECORDINGS = Path(__file__).with_name("recordings")
NAMES = sorted(path.name for path in RECORDINGS.iterdir())


def checks_of(name):
    program = name.split(".")[0]
    return CHECKS[program] + (RECORDER_CHECKS[program] if name.endswith(".gpuwhy") else [])


@pytest.mark.parametrize(
    ("name", "check"),
    [(name, check) for name in NAMES for check in checks_of(name)],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_each_wait_has_its_cause(name, check):
    check(gpuwhy.load(RECORDINGS / name))


@pytest.mark.parametrize("name", NAMES)
def test_an_unedited_replay_returns_the_recorded_times(name):
    graph = build_graph(gpuwhy.load(RECORDINGS / name))
    assert np.array_equal(Replayer(graph, machine_of(graph.program)).as_recorded().run().time, graph.time)


@pytest.mark.parametrize(("cupti", "waiting_ms"), [("130", 0), ("132", 2.08)])
def test_a_graph_launch_waits_only_under_the_cupti_that_makes_it(cupti, waiting_ms):
    trace = gpuwhy.load(RECORDINGS / f"conditionals.cupti{cupti}.gpuwhy")
    launches = gpuwhy.explain(trace, "cudaGraphLaunch", range="while")
    assert launches.waiting_ns == pytest.approx(waiting_ms * 1e6, abs=10_000)
