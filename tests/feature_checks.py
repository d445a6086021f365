"""What a recording of gpu/features.cu must show, fresh from a GPU or kept as a fixture."""

import pytest

import gpuwhy


def held(trace, range_name, name):
    hold = max(gpuwhy.explain(trace, name, range=range_name).held_by, key=lambda hold: hold.ns / hold.count)
    return hold.cause, (hold.behind or "").split("(")[0], hold.inferred


def waited(trace, range_name, function):
    call = gpuwhy.explain(trace, function, range=range_name)
    return call.wait_reason, call.waited_for[0].name.split("(")[0]


def nothing_is_missing(trace):
    report = gpuwhy.report(trace)
    assert (report.counts.kernels, report.counts.copies, report.counts.memsets) == (2 * 1120, 6, 4)
    assert report.quality == ()
    assert report.critical_path["startup"] > 0
    assert report.critical_path["unexplained"] < 0.02 * report.wall_ns


def blocking_copy(trace):
    assert waited(trace, "copy", "cudaMemcpy") == ("blocking_copy", "first")
    assert gpuwhy.explain(trace, "cudaMemcpy", range="copy").waiting_ns == pytest.approx(3e6, rel=0.05)


def event(trace):
    assert held(trace, "event", "second") == ("event", "beside", False)


def graph(trace):
    assert held(trace, "graph", "second") == ("graph", "beside", False)


def default_stream(trace):
    assert held(trace, "default stream", "second") == ("default_stream", "first", False)
    assert held(trace, "per thread", "second") == ("default_stream", "first", False)


def host_functions(trace):
    for name in ("host function", "callback"):
        assert held(trace, name, "second") == ("host_function", "host function", False)
        function = gpuwhy.explain(trace, "host function", range=name)
        assert function.total_ns >= 1e6
        assert function.streams == gpuwhy.explain(trace, "second", range=name).streams


def polling(trace):
    assert waited(trace, "poll", "cudaEventQuery") == ("polling", "first")


def hardware(trace):
    assert held(trace, "engine", "HtoD")[0] == "copy_engine"
    assert held(trace, "full device", "second")[:2] == ("multiprocessors", "first")


def free(trace):
    assert waited(trace, "free", "cudaFree") == ("free", "first")


def full_queue(trace):
    assert waited(trace, "queue", "cudaLaunchKernel") == ("queue_full", "first")


CHECKS = [
    nothing_is_missing,
    blocking_copy,
    event,
    graph,
    default_stream,
    host_functions,
    polling,
    hardware,
    free,
    full_queue,
]
