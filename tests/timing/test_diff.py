"""Comparisons of simulated runs."""

import json
import random
from pathlib import Path

import pytest
from samples import NVPROF_TEXT
from simulator import Simulation
from written import FREE

import gpuwhy

HOSTILE = "a|b <img src=x> @everyone [x](y)"


def run(seed, middle=1.0, syncs=False, name="middle", marked=True):
    """Simulate six steps. Each run has a speed of its own, and each kernel its jitter."""
    rng = random.Random(seed)
    program = []
    speed = rng.gauss(1, 0.002)
    for _ in range(6):
        if marked:
            program.append(("begin",))
        for kernel, length in (("first", 900), (name, 300 * middle), ("last", 800)) * 2:
            program += [("host", 100.0), ("launch", FREE, length * speed * rng.gauss(1, 0.003), kernel)]
            if syncs:
                program.append(("sync_stream", FREE))
        program.append(("sync_device",))
        if marked:
            program.append(("end",))
    return Simulation(program).trace


def test_unchanged_runs_raise_no_alarm():
    for seed in range(20):
        diff = gpuwhy.diff(run(seed), run(100 + seed))
        assert (diff.verdict, diff.causes, {kernel.verdict for kernel in diff.kernels}) == ("same", (), {"same"})


@pytest.mark.parametrize("marked", [True, False])
def test_three_percent_in_one_small_kernel_is_caught(marked):
    diff = gpuwhy.diff(run(1, marked=marked), run(2, middle=1.03, marked=marked))
    assert [(kernel.name, kernel.verdict) for kernel in diff.kernels if kernel.verdict != "same"] == [
        ("middle", "slower")
    ]
    assert diff.scope == ("range" if marked else "steps")


def test_a_slower_kernel_is_the_cause_and_the_parts_add_up():
    diff = gpuwhy.diff(run(1), run(2, middle=2))
    assert (diff.verdict, diff.causes[0].name) == ("slower", "middle")
    assert diff.change_ns == pytest.approx(600_000, rel=0.05)
    assert sum(part.change_ns for part in diff.categories) == diff.change_ns == diff.after_ns - diff.before_ns
    in_kernels = next(part.change_ns for part in diff.categories if part.name == "kernel")
    assert sum(kernel.critical_change_ns for kernel in diff.kernels) == pytest.approx(in_kernels, abs=len(diff.kernels))


def test_a_finding_that_came_or_went_is_the_cause():
    worse = gpuwhy.diff(run(1), run(2, syncs=True))
    better = gpuwhy.diff(run(1, syncs=True), run(2))
    assert [(diff.causes[0].name, diff.findings[0].state) for diff in (worse, better)] == [
        ("needless-sync", "came"),
        ("needless-sync", "went"),
    ]


@pytest.mark.parametrize(
    ("middle", "limit", "status"), [(2, "5%", 1), (2, "20%", 0), (0.5, "5%", 0), (1, "0%", 0), (2, "5", 2)]
)
def test_the_gate(cli, middle, limit, status):
    run(1).save("a")
    run(2, middle).save("b")
    assert cli("diff", "a", "b", "--fail-over", limit).returncode == status


def test_a_name_stays_text_in_markdown(cli):
    run(1, name=HOSTILE).save("a")
    run(2, 2, name=HOSTILE).save("b")
    text = cli("diff", "a", "b", "--markdown").stdout
    assert "| Critical path | Before |" in text and "a&#124;b" in text
    assert not any(markup in text for markup in ("<img", "@everyone", "](", "a|b"))


def test_a_log_is_compared_by_its_kernels(cli):
    Path("a").write_text(NVPROF_TEXT)
    Path("b").write_text(NVPROF_TEXT.replace("479.00ms", "600.00ms"))
    diff = json.loads(cli("diff", "a", "b", "--json").stdout)
    assert (diff["scope"], diff["change_ns"], diff["causes"][0]["name"]) == ("totals", 121_000_000, "compute")
    run(1).save("b")
    against_a_timeline = cli("diff", "a", "b")
    assert "only" not in against_a_timeline.stderr and "no timeline" in against_a_timeline.stdout
