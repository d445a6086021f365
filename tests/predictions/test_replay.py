"""Properties of replay, on random programs."""

import numpy as np
import pytest
from simulator import Simulation, random_program
from written import STREAM_KINDS

import gpuwhy
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.lookup import activities_named
from gpuwhy.causes.scope import whole_trace
from gpuwhy.findings.context import Context
from gpuwhy.findings.kinds import KINDS
from gpuwhy.platforms.software import software_of
from gpuwhy.replay.faster import faster_activities
from gpuwhy.replay.machine import machine_of
from gpuwhy.replay.predict import Replayer
from gpuwhy.trace.tables.streams import StreamKind

SEEDS = range(25)


def _replayer(trace):
    graph = build_graph(trace)
    return Replayer(graph, machine_of(graph.program))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_unedited_replay_returns_the_recorded_times(seed):
    replayer = _replayer(Simulation(random_program(seed)).trace)
    assert np.array_equal(replayer.as_recorded().run().time, replayer.graph.time)


def test_an_unedited_replay_of_real_recordings_returns_their_times(fixtures):
    files = sorted(path for path in fixtures.iterdir() if path.suffix != ".md")
    assert files
    for file in files:
        replayer = _replayer(gpuwhy.load(file))
        assert np.array_equal(replayer.as_recorded().run().time, replayer.graph.time), file.name


@pytest.mark.parametrize("seed", SEEDS)
def test_a_prediction_respects_every_guaranteed_edge_and_the_hardware(seed):
    replayer, rng = _replayer(Simulation(random_program(seed)).trace), np.random.default_rng(seed)
    graph, count = replayer.graph, replayer.graph.nodes.activities
    edits = [faster_activities(np.flatnonzero(rng.random(count) < 0.3), factor) for factor in (0.3, 7)]
    syncs = (
        KINDS["needless-sync"].detect(Context(whole_trace(graph), replayer, software_of(graph.program.trace), KINDS))
        if seed % 2
        else None
    )
    time = replayer.replay(edits + ([syncs.edit] if syncs else [])).time
    kept = graph.edges.rows(~graph.edges.inferred & ((graph.edges.kind != Edge.WAIT) | (syncs is None)))
    assert (time[kept.source] <= time[kept.target]).all()
    start, end = time[graph.nodes.activity_starts], time[graph.nodes.activity_ends]
    for resource in np.unique(graph.claims.resource):
        rows = np.flatnonzero((graph.claims.resource == resource) & (graph.claims.demand > 0))
        rows = rows[np.argsort(start[rows])]
        assert (start[rows][1:] >= end[rows][:-1]).all()


def _without(*names):
    return lambda program: Simulation([step for step in program[:-1] if step[0] not in names] + program[-1:])


def _halved(program):
    return Simulation([(*s[:2], s[2] / 2, *s[3:]) if s[0] == "launch" and s[3:4] >= ("k2",) else s for s in program])


def _non_blocking(program):
    return Simulation(program, dict.fromkeys(STREAM_KINDS, StreamKind.NON_BLOCKING))


def _events_for_host_functions(program):
    return Simulation([("record", step[1], 99) if step[0] == "host_function" else step for step in program])


EDITS = {
    "faster": _halved,
    "needless-sync": _without("sync_event", "sync_stream", "sync_device"),
    "allocation": _without("free"),
    "default-stream": _non_blocking,
    "host-function": _events_for_host_functions,
}


def _errors(kind, hardware):
    """How far each program's predicted time is from that of the edited program."""
    errors = []
    for seed in SEEDS:
        program = random_program(seed, hardware)
        if kind == "needless-sync":  # some device-wide ones would be another finding's
            program = [step for step in program[:-1] if step[0] != "sync_device"] + program[-1:]
        trace = Simulation(program).trace
        names = {s[3]: 2 for s in program if s[0] == "launch" and s[3:4] >= ("k2",)}
        assert all(activities_named(build_graph(trace).program, name).sum() == 1 for name in names)
        result = gpuwhy.whatif(trace, **({"faster": names} if kind == "faster" else {"fix": kind}))
        if not result.not_found:
            errors.append(abs(result.predicted_ns / whole_trace(build_graph(EDITS[kind](program).trace)).wall_ns - 1))
    assert len(errors) >= 6
    return errors


@pytest.mark.parametrize("kind", EDITS)
def test_replay_agrees_with_the_simulator_running_the_edited_program(kind):
    assert max(_errors(kind, hardware=False)) < 0.003


@pytest.mark.parametrize("kind", EDITS)
def test_replay_agrees_where_work_competes_for_hardware(kind):
    """Of two that wait for one engine, replay takes the recorded first and the simulator the first issued."""
    errors = _errors(kind, hardware=True)
    assert np.quantile(errors, 0.7) < 0.003
    assert max(errors) < 0.2
