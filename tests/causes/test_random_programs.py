"""The graph must recover the causes that the simulator had for its waits."""

from collections import Counter

import numpy as np
import pytest
from simulator import Simulation, random_program

from gpuwhy.answers.explain.activity import HOLD_CAUSES, start_causes
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.path import by_category
from gpuwhy.causes.scope import whole_trace
from gpuwhy.platforms.latencies import LATE_NS

SEEDS = range(80)


def _true_causes(operation, gap):
    """Return the acceptable names and the operation behind them, or None where two causes came too close to tell."""
    if operation.blocker:
        if operation.blocker.end - operation.ready(gap) <= LATE_NS / 1000 + 0.01:
            return None
        return {"copy_engine" if "engine" in operation.resource else "multiprocessors"}, operation.blocker
    last = max((work for work, _ in operation.cached_routes), key=lambda work: work.end, default=None)
    if last and abs(last.end + gap - operation.earliest) < 0.01:
        return None
    if not last or last.end + gap < operation.earliest:
        return {"host"}, None
    if sum(abs(work.end - last.end) < 0.01 for work in {work for work, _ in operation.cached_routes}) > 1:
        return None
    rules = {rule for work, rule in operation.cached_routes if work is last}
    return {"host_function"} if last.name == "host function" else rules, last


def _is_within_the_latencies_spread(operation, latencies):
    """Tell whether the true cause led the next one by less than machines' latencies differ.

    The graph takes every machine to have typical latencies, so it can mistake the order of such a pair. It also
    expects a blocking call's copy to start as soon as a kernel would, however long the machine takes over that.
    """
    if operation.blocker:
        lead = operation.blocker.end - operation.ready(latencies.gap)
    else:
        ends = [work.end for work, _ in operation.cached_routes]
        lead = abs(max(ends, default=-np.inf) + latencies.gap - operation.earliest)
    return lead < (max(latencies.copy_start, 6) if operation.blocks_its_call else 6)


def test_the_cause_of_a_start_is_recovered_unless_another_came_within_microseconds():
    seen = Counter()
    too_close = mistaken = 0
    for seed in SEEDS:
        simulation = Simulation(random_program(seed), seed=seed)
        graph = build_graph(simulation.trace)
        correlation = graph.program.activities.correlation
        causes, behind, _ = start_causes(graph, np.arange(len(correlation)))
        for operation in (o for o in simulation.operations if o.length is not None):
            if not (truth := _true_causes(operation, simulation.latencies.gap)):
                too_close += 1
                continue
            row = list(correlation).index(operation.correlation)
            names, holder = truth
            if HOLD_CAUSES[causes[row]] not in names:
                assert _is_within_the_latencies_spread(operation, simulation.latencies), (seed, operation.correlation)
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
