import json
from collections import defaultdict
from pathlib import Path

import pytest
from simulator import Simulation, random_program
from written import LEGACY, Written

import gpuwhy


@pytest.fixture
def exported(cli):
    def export(trace, *flags):
        trace.save("trace.gpuwhy")
        assert cli("export", "trace.gpuwhy", "--format", "perfetto", "-o", "out.json", *flags).returncode == 0
        return json.loads(Path("out.json").read_text())["traceEvents"]

    return export


def slices_by_thread(events):
    threads = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            start = round(1000 * event["ts"])
            threads[event["pid"], event["tid"]].append((start, start + round(1000 * event["dur"])))
    return threads


def nest(slices):
    open_ends = []
    for start, end in sorted(slices, key=lambda span: (span[0], -span[1])):
        open_ends = [other for other in open_ends if other > start]
        if open_ends and end > open_ends[-1]:
            return False
        open_ends.append(end)
    return True


def test_every_record_of_a_real_trace_is_a_slice_that_perfetto_keeps(exported, fixtures):
    trace = gpuwhy.load(fixtures / "feed.pageable.json.gz")
    threads = slices_by_thread(exported(trace))
    assert sum(map(len, threads.values())) == len(trace.calls) + len(trace.activities) + len(trace.ranges)
    assert all(map(nest, threads.values()))


def test_slices_that_cross_get_lanes_of_their_own(exported):
    written = Written()
    for start in (10, 50):
        written.activity(written.call("cudaLaunchKernel", (start - 8, start - 4)), (start, start + 60), stream=LEGACY)
        written.range("crossing", (start, start + 60))
    assert sorted(map(len, slices_by_thread(exported(written.trace())).values())) == [1, 1, 1, 1, 2]


@pytest.mark.parametrize("seed", range(5))
def test_arrows_run_forwards_between_slices_and_waits_name_their_cause(exported, seed):
    trace = Simulation(random_program(seed)).trace
    events = exported(trace)
    threads = slices_by_thread(events)
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    assert sum(arrow["name"] == "launch" for arrow in starts.values()) == len(trace.activities)
    assert all(starts[arrow]["ts"] <= ends[arrow]["ts"] for arrow in starts)
    for end in (*starts.values(), *ends.values()):
        assert any(low <= round(1000 * end["ts"]) <= high for low, high in threads[end["pid"], end["tid"]])
    syncs = [event["args"] for event in events if event["name"] == "cudaDeviceSynchronize"]
    assert sum(sync.get("waiting_ns", 0) for sync in syncs) == gpuwhy.explain(trace, "cudaDeviceSynchronize").waiting_ns
    assert "behind" in syncs[-1]


@pytest.mark.parametrize("names_its_writer", [True, False])  # The first release's exports did not.
def test_the_export_is_not_taken_for_a_pytorch_trace(cli, fixtures, names_its_writer):
    """This was bug B4."""
    cli("export", fixtures / "features.v1.gpuwhy", "--format", "perfetto", "-o", "export.json")
    if not names_its_writer:
        Path("export.json").write_text(
            json.dumps({"traceEvents": json.loads(Path("export.json").read_text())["traceEvents"]})
        )
    done = cli("report", "export.json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert ("export for Perfetto" if names_its_writer else "no PyTorch profiler trace") in done.stderr
