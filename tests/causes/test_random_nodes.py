"""The graph and its replay must agree with the simulator on two GPUs, and with CUDA's rarer features."""

from collections import Counter

import numpy as np
import pytest
from node_simulator import FEATURES, NodeSimulation, random_node_program
from true_causes import true_causes
from written import ns

import gpuwhy
from gpuwhy.answers.explain.activity import HOLD_CAUSES, start_causes
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.scope import whole_trace
from gpuwhy.replay.machine import machine_of
from gpuwhy.replay.predict import Replayer

SEEDS = range(12)
# Each has the features in use, how the machine and its tracer behave, and a cause that must be met often.
CASES = {
    "peer copies": (["peers"], {}, "peer_copy"),
    "peer copies that pass over non-blocking streams": (["peers"], {"frees_non_blocking": True}, "peer_copy"),
    "context events": (["contexts"], {}, "event"),
    "conditional nodes": (["graphs"], {}, "graph"),
    "conditional nodes in Nsight Systems": (["graphs"], {"like_nsys": True}, "graph"),
    "captures": (["captures"], {}, "event"),
    "captures in Nsight Systems": (["captures"], {"like_nsys": True}, "event"),
    "everything": (FEATURES, {}, "peer_copy"),
}


def is_given_up(trace, traits):
    """Nsight Systems does not say which graph a launch was of. Where bodies alone cannot tell, the report says so."""
    damage = [entry.kind for entry in gpuwhy.report(trace).quality]
    assert damage == [] or (damage == ["activity-without-launch"] and "like_nsys" in traits)
    return bool(damage)


def verdicts(simulation, graph):
    """Yield for each activity with a clear cause the cause that the graph names, or "wrong"."""
    activities = graph.program.activities
    zero = simulation.trace.origin.zero_ns
    rows = {span: row for row, span in enumerate(zip(activities.start + zero, activities.end + zero, strict=True))}
    causes, behind, _ = start_causes(graph, np.arange(len(activities)))
    for operation in (operation for operation in simulation.operations if operation.length is not None):
        if truth := true_causes(operation, simulation.latencies.gap):
            names, holder = truth
            row = rows[ns(operation.start), ns(operation.end)]
            is_behind_holder = behind[row] == (rows[ns(holder.start), ns(holder.end)] if holder else -1)
            yield HOLD_CAUSES[causes[row]] if HOLD_CAUSES[causes[row]] in names and is_behind_holder else "wrong"


@pytest.mark.parametrize("case", CASES)
def test_causes_and_waits_are_recovered(case):
    features, traits, common_cause = CASES[case]
    seen = Counter()
    for seed in SEEDS:
        simulation = NodeSimulation(random_node_program(seed, features), seed, **traits)
        if is_given_up(simulation.trace, traits):
            continue
        graph = build_graph(simulation.trace)
        seen.update(verdicts(simulation, graph))
        waiting = dict(zip(graph.program.calls.correlation.tolist(), graph.waiting.tolist(), strict=True))
        for correlation, (start, awaited) in simulation.waits.items():
            expected = max([start, *(operation.end for operation in awaited)]) - start
            assert waiting[correlation] == pytest.approx(1000 * expected, abs=2), seed
        assert np.array_equal(Replayer(graph, machine_of(graph.program)).as_recorded().run().time, graph.time), seed
    # Nsight Systems leaves open in which stream a graph of nothing but bodies was launched.
    assert seen["wrong"] <= (0.03 if "like_nsys" in traits else 0.005) * seen.total(), seen
    assert seen[common_cause] >= 8, seen


def is_sped_up(step):
    return step[0] == "launch" and step[3:4] >= ("k3",)


def halved(step):
    if step[0] == "conditional_graph":
        return (*step[:4], step[4] / 2, *step[5:])
    return (*step[:2], step[2] / 2, *step[3:]) if is_sped_up(step) else step


@pytest.mark.parametrize("case", CASES)
def test_replay_agrees_with_the_simulator_running_faster_kernels_and_bodies(case):
    """A machine that never shows its peer copies to pass streams over is taken to follow the documentation."""
    features, traits, _ = CASES[case]
    errors = []
    for seed in SEEDS:
        program = random_node_program(seed, features, hardware=False)
        trace = NodeSimulation(program, seed, **traits).trace
        if is_given_up(trace, traits):
            continue
        factors = {step[3]: 2 for step in program if is_sped_up(step)}
        factors |= {f"graph{step[2]}.node1": 2 for step in program if step[0] == "conditional_graph" and step[3]}
        faster = NodeSimulation([halved(step) for step in program], seed, **traits)
        errors.append(
            abs(gpuwhy.whatif(trace, faster=factors).predicted_ns / whole_trace(build_graph(faster.trace)).wall_ns - 1)
        )
    assert len(errors) >= 0.75 * len(SEEDS)
    assert np.quantile(errors, 0.8) < 0.005
    assert max(errors) < (0.05 if traits else 0.01)
