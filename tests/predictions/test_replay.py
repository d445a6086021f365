"""Properties of replay, on random programs."""

import numpy as np
import pytest
from simulator import Simulation, random_program
from written import FREE_TRACING, STREAM_KINDS, ns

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
    replayer = _replayer(Simulation(random_program(seed), seed=seed).trace)
    assert np.array_equal(replayer.as_recorded().run().time, replayer.graph.time)


def test_an_unedited_replay_of_real_recordings_returns_their_times(fixtures):
    files = sorted(path for path in fixtures.iterdir() if path.suffix != ".md")
    assert files
    for file in files:
        replayer = _replayer(gpuwhy.load(file))
        assert np.array_equal(replayer.as_recorded().run().time, replayer.graph.time), file.name


@pytest.mark.parametrize("seed", SEEDS)
def test_a_prediction_respects_every_guaranteed_edge_and_the_hardware(seed):
    simulation = Simulation(random_program(seed), seed=seed)
    replayer = _replayer(simulation.trace)
    graph = replayer.graph
    count = graph.nodes.activities
    rng = np.random.default_rng(seed)
    edits = [faster_activities(np.flatnonzero(rng.random(count) < 0.3), factor) for factor in (0.3, 7)]
    syncs = (
        KINDS["needless-sync"].detect(Context(whole_trace(graph), replayer, software_of(graph.program.trace), KINDS))
        if seed % 2
        else None
    )
    time = replayer.replay(edits + ([syncs.edit] if syncs else [])).time
    kept = graph.edges.rows(~graph.edges.inferred & ((graph.edges.kind != Edge.WAIT) | (syncs is None)))
    # Some machines start work a little before its call returns, but never before the call starts.
    from_return = (kept.kind == Edge.LAUNCH) & (kept.source >= graph.nodes.call_ends.start)
    head_start = np.where(from_return, max(-ns(simulation.latencies.launch), 0), 0)
    assert (time[kept.source] - head_start <= time[kept.target]).all()
    assert (time[graph.nodes.call_start(graph.program.launcher)] <= time[graph.nodes.activity_starts]).all()
    start, end = time[graph.nodes.activity_starts], time[graph.nodes.activity_ends]
    for resource in np.unique(graph.claims.resource):
        rows = np.flatnonzero((graph.claims.resource == resource) & (graph.claims.demand > 0))
        rows = rows[np.argsort(start[rows])]
        assert (start[rows][1:] >= end[rows][:-1]).all()


def _without(*names):
    return lambda program: [step for step in program[:-1] if step[0] not in names] + program[-1:]


def _is_sped_up(step):
    return step[0] == "launch" and step[3:4] >= ("k2",)


def _halved(program):
    return [(*step[:2], step[2] / 2, *step[3:]) if _is_sped_up(step) else step for step in program]


def _events_for_host_functions(program):
    return [("record", step[1], 99) if step[0] == "host_function" else step for step in program]


# Each fix is a change to the program, and the kinds that its streams have afterwards.
FIXES = {
    "faster": (_halved, STREAM_KINDS),
    "needless-sync": (_without("sync_event", "sync_stream", "sync_device"), STREAM_KINDS),
    "allocation": (_without("free"), STREAM_KINDS),
    "default-stream": (list, dict.fromkeys(STREAM_KINDS, StreamKind.NON_BLOCKING)),
    "host-function": (_events_for_host_functions, STREAM_KINDS),
}


def _outcomes(kind, hardware, calibrated=False):
    """Return for each program that has the problem its prediction, and its true time once fixed on the same machine."""
    change, stream_kinds = FIXES[kind]
    outcomes = []
    for seed in SEEDS:
        program = random_program(seed, hardware)
        if kind == "needless-sync":  # Some device-wide syncs would be another finding's.
            program = _without("sync_device")(program)
        slow = Simulation(program, seed=seed)
        calibration = {"launch_ns": ns(slow.latencies.call)} if calibrated else {}
        trace = slow.written.trace(calibration=FREE_TRACING | calibration)
        factors = {step[3]: 2 for step in program if _is_sped_up(step)}
        assert all(activities_named(build_graph(trace).program, name).sum() == 1 for name in factors)
        prediction = gpuwhy.whatif(trace, faster=factors) if kind == "faster" else gpuwhy.whatif(trace, fix=kind)
        if not prediction.not_found:
            fixed = Simulation(change(program), stream_kinds, seed)
            outcomes.append((prediction, whole_trace(build_graph(fixed.trace)).wall_ns))
    assert len(outcomes) >= 6
    return outcomes


def _errors(outcomes):
    return [abs(prediction.predicted_ns / true_ns - 1) for prediction, true_ns in outcomes]


@pytest.mark.parametrize("kind", FIXES)
def test_replay_agrees_with_the_simulator_running_the_edited_program(kind):
    """An event in place of a host function is a call that the trace does not show, so its cost has to be calibrated."""
    assert max(_errors(_outcomes(kind, hardware=False, calibrated=kind == "host-function"))) < 0.003


def test_without_a_calibration_the_fix_for_host_functions_is_up_to_one_percent_too_hopeful():
    """The event is taken to cost no more than a typical launch, which is too little where the host is slower."""
    for prediction, true_ns in _outcomes("host-function", hardware=False):
        assert 0.99 * true_ns < prediction.predicted_ns <= true_ns <= prediction.high_ns


@pytest.mark.parametrize("kind", FIXES)
def test_replay_agrees_where_work_competes_for_hardware(kind):
    """Of two that wait for one engine, replay takes the recorded first and the simulator the first issued."""
    errors = _errors(_outcomes(kind, hardware=True))
    assert np.quantile(errors, 0.7) < 0.003
    assert max(errors) < 0.2
