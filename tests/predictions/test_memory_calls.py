"""Pools, virtual memory, batches and memsets in simulated programs: their causes, and their fixes."""

from collections import Counter

import numpy as np
import pytest
from asking import path
from memory_simulator import MemorySimulation, program_with_memory_calls, random_loop
from written import FREE, FREE_TRACING, ns

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.trace.tables.activities import Memory

SEEDS = range(12)
SYNC = ("sync_stream", FREE)
POOL_SYNCS = {"stream": [SYNC], "device": [("sync_device",)]}


def _trace(simulation):
    """Return a simulation's trace, with the calibration that a recording on its machine would carry."""
    latencies = simulation.latencies
    costs = {"launch_ns": ns(latencies.call), "copy_latency_ns": ns(latencies.smallest_copy), "upload_gbps": 50}
    return simulation.written.trace(calibration=FREE_TRACING | costs)


def _first_finding(simulation):
    return gpuwhy.report(_trace(simulation), range="work").findings[0]


def _assert_predicts(slow, kind, fixed):
    result = gpuwhy.whatif(_trace(slow), fix=kind, range="work")
    true_ns = gpuwhy.report(fixed.trace, range="work").wall_ns
    assert result.predicted_ns == pytest.approx(true_ns, rel=0.01)
    assert result.low_ns <= true_ns <= result.high_ns


def _pool_loop(seed, sync="stream"):
    return random_loop(seed, [("pool_allocate", FREE)], [("pool_free", FREE), *POOL_SYNCS[sync]])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_syncs_that_release_and_the_allocations_that_map_again_are_recovered(seed):
    simulation = MemorySimulation(_pool_loop(seed), seed)
    graph = Analysis(simulation.trace).graph
    calls = np.flatnonzero(graph.pool_time)
    found = dict(zip(graph.program.calls.correlation[calls].tolist(), graph.pool_time[calls].tolist(), strict=True))
    releases = dict.fromkeys(simulation.releases, ns(simulation.unmapping))
    # The first mapping makes the pool grow, which it has to do anyway.
    mappings = dict.fromkeys(simulation.mappings[1:], ns(simulation.mapping))
    assert found == pytest.approx(releases | mappings, abs=2)
    assert "unexplained" not in path(simulation.trace, "work")


@pytest.mark.parametrize("sync", POOL_SYNCS)
@pytest.mark.parametrize("seed", SEEDS)
def test_raising_a_pools_threshold_is_advised_and_predicted(seed, sync):
    program = _pool_loop(seed, sync)
    slow = MemorySimulation(program, seed)
    finding = _first_finding(slow)
    assert (finding.kind, "cudaMemPoolAttrReleaseThreshold" in finding.after) == ("allocation", True)
    _assert_predicts(slow, "allocation", MemorySimulation(program, seed, keeps=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_pool_that_keeps_its_memory_is_no_finding(seed):
    trace = MemorySimulation(_pool_loop(seed), seed, keeps=True).trace
    assert gpuwhy.whatif(trace, fix="allocation", range="work").not_found == ("allocation",)


@pytest.mark.parametrize("seed", SEEDS)
def test_mapping_once_is_advised_and_predicted_and_the_sync_before_an_unmap_stays(seed):
    slow = MemorySimulation(random_loop(seed, [("map",)], [SYNC, ("unmap",)]), seed)
    findings = gpuwhy.report(_trace(slow), range="work").findings
    assert [(one.kind, one.title.split(" (")[0]) for one in findings if not one.is_minor] == [
        ("allocation", "Memory is mapped and unmapped in a loop")
    ]
    _assert_predicts(slow, "allocation", MemorySimulation(random_loop(seed, [], [SYNC]), seed))


@pytest.mark.parametrize("seed", SEEDS)
def test_pinning_a_batch_is_advised_and_predicted(seed):
    def batches(memory):
        upload = ("batch", FREE, 2 + seed % 5, (1 + seed) << 20, memory)
        return MemorySimulation(random_loop(seed, [upload], [SYNC]), seed)

    slow = batches(Memory.PAGEABLE)
    finding = _first_finding(slow)
    assert (finding.kind, finding.facts["copies"]) == ("pageable-copy", (2 + seed % 5) * finding.facts["calls"])
    assert "unexplained" not in path(slow.trace, "work")
    _assert_predicts(slow, "pageable-copy", batches(Memory.PINNED))


def test_the_waits_of_memsets_and_unknown_calls_are_recovered_and_few_are_made_up():
    """A wait of an unknown call is plain only from 100 µs on, and a call that did not wait can look as if it had."""
    outcomes = Counter()
    for seed in range(40):
        simulation = MemorySimulation(program_with_memory_calls(seed), seed)
        graph = Analysis(simulation.trace).graph
        calls = graph.program.calls
        for row, correlation in enumerate(calls.correlation.tolist()):
            function = graph.program.strings[calls.name[row]]
            start, awaited = simulation.waits.get(correlation, (0, []))
            true_ns = ns(max([start, *(operation.end for operation in awaited)]) - start)
            if function == "cudaMemset" and true_ns > 30_000:
                outcomes["memset"] += 1
                assert graph.waiting[row] == pytest.approx(true_ns, abs=2), (seed, correlation)
            elif function == "cuFunctionOfTheFuture" and true_ns > 100_000:
                outcomes["found" if abs(graph.waiting[row] - true_ns) <= 2 else "missed"] += 1
            elif function.startswith("cuMem"):
                outcomes["made up" if graph.waiting[row] else "left alone"] += 1
    assert min(outcomes["memset"], outcomes["found"]) > 30, outcomes
    assert outcomes["missed"] <= 0.1 * outcomes["found"], outcomes
    assert outcomes["made up"] <= 0.02 * outcomes["left alone"], outcomes
