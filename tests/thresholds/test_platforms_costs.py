"""Each default cost shows in a prediction for a trace that carries no calibration. Times are microseconds."""

import pytest
from written import FREE_TRACING, Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction, Memory
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.ranges import RangeKind
from gpuwhy.trace.tracers import NSYS


def _predicted(trace, fix):
    return gpuwhy.whatif(trace, fix=fix).predicted_ns / 1000


def _pinned_upload(size, compute_capability=90):
    """Return how long a pageable upload would run once pinned. A call of 1 µs and a latency of 2 µs come before it."""
    w = Written()
    (devices,) = w.draft[Devices]
    w.draft[Devices] = [Devices.of(**devices.columns() | {"compute_capability": compute_capability})]
    w.copy("cudaMemcpyAsync", (0, 100_001), (1, 100_001), Direction.UPLOAD, Memory.PAGEABLE, size)
    return _predicted(w.trace(), "pageable-copy") - 3


@pytest.mark.parametrize(
    ("compute_capability", "milliseconds"),
    [(120, 6), (90, 6), (89, 13), (80, 13), (75, 26), (35, 26), (-1, 13)],
)
def test_a_newer_gpu_uploads_312_megabytes_sooner(compute_capability, milliseconds):
    assert _pinned_upload(312_000_000, compute_capability) == pytest.approx(1000 * milliseconds, rel=0.001)


def test_a_pinned_upload_takes_more_than_its_bytes():
    assert _pinned_upload(1_560_000) == 30 + 2


@pytest.mark.parametrize(("overhead", "asynchronous"), [(3, 3), (30, 4.4)])
def test_a_copy_that_stops_blocking_costs_the_host_at_most_a_launch(overhead, asynchronous):
    w = Written()
    w.copy("cudaMemcpyAsync", (0, 1000 + overhead), (overhead, 1000 + overhead), Direction.UPLOAD, Memory.PAGEABLE)
    w.call("cudaGetDevice", (1000 + overhead, 2000 + overhead))
    assert _predicted(w.trace(), "pageable-copy") == asynchronous + 1000


def _captured(kernels):
    """Return how long kernels of 1 µs, which were launched 10 µs apart, would take as a graph."""
    w = Written()
    for start in range(0, 10 * kernels, 10):
        w.kernel("k", start, (start + 7, start + 8))
    return _predicted(w.trace(), "launch-bound")


def test_a_small_graph_takes_mostly_its_launch():
    assert _captured(3) == pytest.approx(10 + 2 + 3, abs=0.3)


def test_each_further_node_of_a_graph_takes_a_little_more_than_its_kernel():
    assert _captured(110) - _captured(10) == pytest.approx(110)


def _tracing_cost(w, cost):
    """Return what the baseline leaves out where only this one cost of tracing has its default."""
    calibration = {name: value for name, value in FREE_TRACING.items() if name != cost}
    result = gpuwhy.whatif(w.trace(NSYS, calibration))
    return (result.recorded_ns - result.baseline_ns) / 1000


def _one_kernel():
    w = Written()
    w.kernel("k", (0, 100), (102, 202))
    return w


def test_the_baseline_has_shorter_launches():
    assert _tracing_cost(_one_kernel(), "tracing_launch_ns") == 1.3


def test_the_baseline_has_shorter_kernels():
    assert _tracing_cost(_one_kernel(), "tracing_kernel_ns") == 0.2


def test_the_baseline_has_less_host_code_before_any_other_call():
    w = _one_kernel()
    w.call("cudaGetDevice", (300, 301))
    assert _tracing_cost(w, "tracing_call_ns") == 0.4


@pytest.mark.parametrize(("launch", "saved"), [(500, 24), (15, 5), (8, 0)])
def test_the_baseline_has_shorter_graph_launches_down_to_an_untraced_one(launch, saved):
    w = Written()
    call = w.call("cudaGraphLaunch", (0, launch))
    for node in range(20):
        w.activity(call, (launch + 2 + node, launch + 2.9 + node), "k", graph=1, graph_node=node)
    assert _tracing_cost(w, "tracing_graph_node_ns") == saved


@pytest.mark.parametrize(
    ("kind", "cost", "saved"),
    [(RangeKind.OPERATOR, "tracing_operator_ns", 20), (RangeKind.PYTHON_FRAME, "tracing_frame_ns", 5)],
)
def test_the_baseline_has_less_host_code_where_ten_ranges_were_recorded(kind, cost, saved):
    w = _one_kernel()
    for start in range(300, 400, 10):
        w.range("work", (start, start + 5), kind=kind)
    w.kernel("k", 1000, (1007, 1008))
    assert _tracing_cost(w, cost) == saved
