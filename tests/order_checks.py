"""What recordings of the programs on CUDA's rarer orderings in gpu/ must show, fresh from a GPU or kept as fixtures."""

import pytest
from feature_checks import held, waited

import gpuwhy


def _saved_ms(trace, range_name, **faster):
    prediction = gpuwhy.whatif(trace, range=range_name, faster=faster)
    return pytest.approx((prediction.baseline_ns - prediction.predicted_ns) / 1e6, abs=0.1)


def _streams(trace, function):
    calls = trace.table("calls").select(["name", "stream"]).to_pylist()
    return {call["stream"] for call in calls if call["name"] == function}


def nothing_is_damaged(trace):
    report = gpuwhy.report(trace)
    assert report.quality == ()
    assert report.critical_path["unexplained"] < 0.02 * report.wall_ns


def bodies_follow_their_launches(trace):
    for name in ("if", "else", "switch", "while", "while between", "while before", "nested"):
        assert _saved_ms(trace, name, first=2) == 1.5, name
    assert held(trace, "never", "second")[0] in ("stream", "host")


def each_launch_has_its_own_turns(trace):
    for name in ("while", "nested"):
        holds = gpuwhy.explain(trace, "memset" if name == "nested" else "first", range=name).held_by
        assert [hold.count for hold in holds if hold.cause == "graph"] == [3 * 3], (
            name
        )  # All turns but a launch's first.


def graphs_in_two_streams_stay_apart(trace):
    assert held(trace, "two streams", "second")[:2] == ("stream", "count_down")
    assert held(trace, "two streams", "beside")[:2] == ("stream", "first")


def context_events(trace):
    for name in ("green record", "green wait", "primary wait"):
        assert held(trace, name, "second")[:2] == ("event", "first"), name
        assert _saved_ms(trace, name, first=2) == 1, name
    assert _saved_ms(trace, "green record", first=100) == 1  # The context's other stream is then the limit.
    assert waited(trace, "primary record", "cudaEventSynchronize") == ("event_sync", "first")


def context_waits_are_not_guessed(trace):
    assert not any(held(trace, name, "second")[2] for name in ("green record", "green wait", "primary wait"))


def context_syncs(trace):
    assert _saved_ms(trace, "primary sync", first=100) == 1
    assert waited(trace, "green sync", "cuCtxSynchronize") == ("device_sync", "first")


def partitions(trace):
    assert held(trace, "partition", "second")[:2] == ("multiprocessors", "first")
    assert _saved_ms(trace, "partition", first=2) == 0.5


def cooperative_launches(trace):
    for name in ("cooperative", "cooperative attribute"):
        assert held(trace, name, "second")[:2] == ("multiprocessors", "first"), name
        assert _saved_ms(trace, name, first=2) == 1, name
    assert held(trace, "small cooperative", "second")[0] == "host"


def real_work_keeps_its_events(trace):
    for name in ("refused", "invalidated", "unjoined", "nested", "ended elsewhere", "wrong thread"):
        assert held(trace, name, "second") == ("event", "first", False), name


def only_real_host_functions_are_timed(trace):
    functions = gpuwhy.explain(trace, "host function")
    assert (functions.count, functions.inferred) == (12, False)


def batches_and_pools_name_their_streams(trace):
    for function, name in [
        ("cudaMemcpyBatchAsync", "batch"),
        ("cudaMemcpy3DBatchAsync", "batch of boxes"),
        ("cudaMemcpyPeerAsync", "peer"),
        ("cudaMallocAsync", "pool"),
        ("cudaFreeAsync", "pool"),
    ]:
        assert _streams(trace, function) == set(gpuwhy.explain(trace, "first", range=name).streams), function


# Any tracer's recording must pass these.
CHECKS = {
    "conditionals": [
        nothing_is_damaged,
        bodies_follow_their_launches,
        each_launch_has_its_own_turns,
        graphs_in_two_streams_stay_apart,
    ],
    "contexts": [nothing_is_damaged, context_events, context_syncs, partitions, cooperative_launches],
    "captures": [nothing_is_damaged, real_work_keeps_its_events],
    "transfers": [nothing_is_damaged],
}
# These need what only gpuwhy's recorder notes.
RECORDER_CHECKS = {
    "conditionals": [],
    "contexts": [context_waits_are_not_guessed],
    "captures": [only_real_host_functions_are_timed],
    "transfers": [batches_and_pools_name_their_streams],
}
