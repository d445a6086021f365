from dataclasses import replace

import numpy as np
import pytest
from asking import path
from simulator import Simulation
from written import FREE, Written

import gpuwhy
from gpuwhy.causes.build import build_graph
from gpuwhy.causes.path import by_category, walk_back


def test_an_instance_owns_every_threads_calls_and_lasts_until_their_work_ends():
    w = Written()
    w.kernel("before", 0, (7, 150))
    w.range("step", (100, 200))
    w.kernel("inside", 110, (151, 400), thread=2)
    w.kernel("after", 210, (401, 900))
    w.kernel("elsewhere", 120, (127, 800), process=2)
    report = gpuwhy.report(w.trace(), range="step")
    assert (report.wall_ns, report.gpu_busy_ns, report.counts.kernels) == (300_000, 249_000, 1)
    assert path(w.trace(), "step") == {"kernel": 299, "latency": 1}


def test_overlapping_instances_count_once_and_numbered_steps_are_one_name():
    w = Written()
    for number, start in enumerate((0, 20, 1000)):
        w.range(f"ProfilerStep#{number}", (start, start + 10))
    w.kernel("a", 1, (8, 100))
    w.kernel("a", 21, (101, 200))
    report = gpuwhy.report(w.trace(), range="ProfilerStep")
    assert (report.scope.instances, report.wall_ns) == (3, 210_000)
    assert gpuwhy.report(w.trace(), range="ProfilerStep#1").wall_ns == 180_000
    assert [i.baseline_ns for i in gpuwhy.whatif(w.trace(), range="ProfilerStep").instances] == [
        100_000,
        100_000,
        10_000,
    ]


def test_busy_time_is_summed_over_devices():
    w = Written()
    w.kernel("a", 0, (7, 107))
    w.kernel("a", 5, (12, 112), device=1, context=2)
    assert gpuwhy.report(w.trace()).gpu_busy_ns == 200_000


@pytest.mark.parametrize("calls", [0, 1])
def test_a_trace_with_no_gpu_work_is_no_error(calls):
    w = Written()
    for _ in range(calls):
        w.call("cudaSetDevice", (0, 5))
    report = gpuwhy.report(w.trace())
    assert (report.wall_ns, report.findings, len(report.critical_path)) == (5000 * calls, (), 11)
    assert gpuwhy.overlap(w.trace()).directions == ()
    assert gpuwhy.whatif(w.trace(), fix=["readback", "serial-copies", "launch-bound"]).predicted_ns == 5000 * calls


def _layers(count=4):
    return [("launch", FREE, 50.0, name) for _ in range(count) for name in ("linear", "gelu")]


def test_the_step_is_found_without_annotations_and_start_up_is_left_out():
    setup = [("launch", FREE, 5.0, "fill"), ("host", 9000.0)] * 10
    step = [("host", 100.0), *_layers(), ("launch", FREE, 20.0, "update"), ("sync_stream", FREE)]
    report = gpuwhy.report(Simulation(setup + step * 12, call=4.4, launch=2.0, gap=1.1, returning=3.0).trace)
    steady = report.scope.steady_state
    assert steady.steps == 11
    assert steady.wall_ns / 11 == pytest.approx(1000 * (100 + 6.4 + 420 + 8 * 1.1 + 3))
    assert report.wall_ns > 90_000_000
    assert report.findings[0].kind == "needless-sync"


def test_steps_that_differ_are_found_by_what_comes_back():
    steps = [[("launch", FREE, 20.0, "embed"), *_layers(count)] for count in (3, 4, 5, 3, 5, 4, 4, 3)]
    trace = Simulation([part for step in steps for part in [*step, ("launch", FREE, 9.0, f"once{id(step)}")]]).trace
    assert gpuwhy.report(trace).scope.steady_state.steps in (6, 7)


def test_a_program_that_repeats_nothing_has_no_steady_state():
    trace = Simulation([("launch", FREE, 50.0, f"k{number}") for number in range(20)]).trace
    assert gpuwhy.report(trace).scope.steady_state is None


def test_time_before_a_cycle_of_causes_is_unexplained(fixtures):
    graph = build_graph(gpuwhy.load(fixtures / "blocking_copy.slow.sqlite.gz"))
    start, end = (nodes(np.array([0])) for nodes in (graph.nodes.activity_start, graph.nodes.activity_end))
    previous, time = graph.timeline.previous.copy(), graph.time
    previous[start] = end
    path = by_category(walk_back(graph, replace(graph.timeline, previous=previous), end, np.array([0]), time[end]))
    assert (path["unexplained"], sum(path.values())) == (time[start[0]], time[end[0]])
