"""The graph must recover the causes that the simulator had for its waits."""

from collections import Counter

import numpy as np
import pytest
from simulator import Simulation, random_program
from true_causes import is_within_the_latencies_spread, true_causes

from gpuwhy.answers.explain.activity import HOLD_CAUSES, start_causes
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.path import by_category
from gpuwhy.causes.scope import whole_trace

SEEDS = range(80)


def test_the_cause_of_a_start_is_recovered_unless_another_came_within_microseconds():
    seen = Counter()
    too_close = mistaken = 0
    for seed in SEEDS:
        simulation = Simulation(random_program(seed), seed=seed)
        graph = build_graph(simulation.trace)
        correlation = graph.program.activities.correlation
        causes, behind, _ = start_causes(graph, np.arange(len(correlation)))
        for operation in (o for o in simulation.operations if o.length is not None):
            if not (truth := true_causes(operation, simulation.latencies.gap)):
                too_close += 1
                continue
            row = list(correlation).index(operation.correlation)
            names, holder = truth
            if HOLD_CAUSES[causes[row]] not in names:
                assert is_within_the_latencies_spread(operation, simulation.latencies), (seed, operation.correlation)
                mistaken += 1
                continue
            assert behind[row] < 0 if holder is None else correlation[behind[row]] == holder.correlation, seed
            seen[HOLD_CAUSES[causes[row]]] += 1
    assert len(seen) == 7 and min(seen.values()) >= 20, seen
    assert too_close < 0.03 * seen.total()
    assert mistaken < 0.002 * seen.total()


@pytest.mark.parametrize("seed", SEEDS[:40])
def test_every_call_waits_as_long_as_it_did_and_the_path_adds_up(seed):
    simulation = Simulation(random_program(seed), seed=seed)
    graph = build_graph(simulation.trace)
    waiting = dict(zip(graph.program.calls.correlation.tolist(), graph.waiting.tolist(), strict=True))
    for correlation, (start, awaited) in simulation.waits.items():
        expected = max([start, *(operation.end for operation in awaited)]) - start
        assert waiting[correlation] == pytest.approx(1000 * expected, abs=2)
    scope = whole_trace(graph)
    path = by_category(scope.recorded_path)
    assert (sum(path.values()), path["unexplained"]) == (scope.wall_ns, 0)
