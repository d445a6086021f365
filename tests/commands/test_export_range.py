"""`export --range` keeps what the range's report needs."""

import random

import pytest
from simulator import Simulation, random_program
from written import FREE, OTHER_FREE, Written

import gpuwhy


def exported(cli, file, range_name):
    assert cli("export", file, "--format", "gpuwhy", "--range", range_name, "-o", "part.gpuwhy").returncode == 0
    return gpuwhy.load("part.gpuwhy")


def assert_same_answer(part, trace, range_name):
    cut, whole = gpuwhy.report(part, range=range_name), gpuwhy.report(trace, range=range_name)
    assert (cut.wall_ns, cut.gpu_busy_ns, cut.counts) == (whole.wall_ns, whole.gpu_busy_ns, whole.counts)
    assert cut.critical_path == pytest.approx(whole.critical_path, abs=0.005 * whole.wall_ns)
    savings = [{one.kind: one.saving_ns for one in report.findings if not one.is_minor} for report in (cut, whole)]
    assert savings[0] == pytest.approx(savings[1], abs=0.005 * whole.wall_ns)
    assert {damage.kind for damage in cut.quality} <= {damage.kind for damage in whole.quality}


@pytest.mark.parametrize(
    "name", ["blocking_copy.slow.sqlite.gz", "feed.pageable.json.gz", "fork_join.base.sqlite.gz", "features.v1.gpuwhy"]
)
def test_every_range_of_a_real_recording_keeps_its_answer(cli, fixtures, name):
    trace = gpuwhy.load(fixtures / name)
    ranges = list(gpuwhy.report(trace).scope.ranges)[:3]
    assert ranges
    for range_name in ranges:
        assert_same_answer(exported(cli, fixtures / name, range_name), trace, range_name)


@pytest.mark.parametrize("seed", range(20))
def test_a_range_in_the_middle_of_a_random_program_keeps_its_answer(cli, seed):
    program = random_program(seed, steps=150)
    for at in sorted(random.Random(seed).sample(range(20, 80, 12), 2), reverse=True):
        program[at : at + 10] = [("begin",), *program[at : at + 10], ("end",)]
    trace = Simulation(program, seed=seed).trace
    trace.save("whole.gpuwhy")
    part = exported(cli, "whole.gpuwhy", "work")
    assert_same_answer(part, trace, "work")


def test_earlier_work_and_its_event_are_kept_and_finished_work_is_not(cli):
    written = Written()
    for step in range(200):
        at = 1000 * step + 10
        written.kernel("produce", at, (at + 7, at + 500), OTHER_FREE)
        written.call("cudaEventRecord", (at + 6, at + 7), stream=OTHER_FREE, event=3)
        written.call("cudaStreamWaitEvent", (at + 100, at + 101), stream=FREE, event=3)
        written.kernel("consume", at + 102, (at + 501, at + 900))
        written.call("cudaStreamSynchronize", (at + 110, at + 903), stream=FREE)
    written.range("one", (100_100, 100_920))
    written.trace().save("whole.gpuwhy")
    part = exported(cli, "whole.gpuwhy", "one")
    waited_for = gpuwhy.report(part, range="one").critical_kernels
    assert sorted(kernel.name for kernel in waited_for) == ["consume", "produce"]
    assert len(part.calls) < 40
