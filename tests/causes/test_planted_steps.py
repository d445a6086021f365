"""Seeded programs of nested loops give back the step and the causes that were planted in them."""

from collections import Counter

import pytest
from simulated_loops import generation, solver, stencil, trace_of, training

import gpuwhy

SEEDS = range(8)
LOST_AT_THE_ENDS = 2  # A pattern's first and last turn can be partial.


def assert_recovered(planted, report):
    steady = report.scope.steady_state
    (step,) = [loop for loop in report.scope.loops if loop.is_step]
    assert step.count == pytest.approx(len(planted.step_times), abs=LOST_AT_THE_ENDS)
    assert step.ns == round(steady.wall_ns / steady.steps)
    assert step.ns == pytest.approx(planted.mean_of_last(min(steady.steps, len(planted.step_times) - 1)), rel=0.05)
    outside = steady.outside
    assert outside.before_ns + outside.warm_up_ns + steady.wall_ns + outside.after_ns == report.wall_ns


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("program", [training, generation, solver, stencil])
def test_the_planted_step_is_found(program, seed):
    planted = program(seed)
    assert_recovered(planted, gpuwhy.report(trace_of(planted)))


@pytest.mark.parametrize("annotation", ["step {}", "ProfilerStep#{}", "train#step_num={}#", "Iteration_{}"])
def test_annotated_steps_are_exact(annotation):
    planted = training(3, annotation=annotation)
    scope = gpuwhy.report(trace_of(planted)).scope
    assert (scope.steady_state.steps, scope.steady_state.outside.warm_up_steps) == (len(planted.step_times) - 1, 1)
    assert scope.steady_state.wall_ns == pytest.approx(1000 * sum(planted.step_times[1:]), abs=2)
    assert [loop.source for loop in scope.loops if loop.is_step] == ["annotation"]


@pytest.mark.parametrize("seed", SEEDS)
def test_prefill_is_told_from_decode(seed):
    planted = generation(seed)
    trace = trace_of(planted)
    scope = gpuwhy.report(trace).scope
    kinds = {total.kind: total for total in scope.steady_state.kinds}
    assert kinds["prefill"].steps == Counter(planted.kinds)["prefill"]
    decodes = [1000 * time for time, kind in zip(planted.step_times, planted.kinds, strict=True) if kind == "decode"]
    assert kinds["decode"].ns / kinds["decode"].steps == pytest.approx(sum(decodes) / len(decodes), rel=0.03)
    assert scope.steady_state.slow is None, "a prefill is no slow decode"
    assert gpuwhy.report(trace, range="prefill").scope.instances == kinds["prefill"].steps


@pytest.mark.parametrize("seed", SEEDS)
def test_validation_is_told_from_training(seed):
    planted = training(seed, loading=5000, validates=True)
    kinds = {total.kind: total.steps for total in gpuwhy.report(trace_of(planted)).scope.steady_state.kinds}
    assert kinds["validation"] == Counter(planted.kinds)["validation"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_slow_step_is_kept_and_named_and_is_no_starving_gpu(seed):
    report = gpuwhy.report(trace_of(training(seed, loading=0, reads_loss=True, slow_step=12)))
    (slowest, *_) = report.scope.steady_state.slow.slowest
    assert (slowest.number, slowest.ns // 100_000_000) == (pytest.approx(12, abs=1), 3)
    assert f"step {slowest.number} takes 3" in " ".join(str(report).split())
    assert "host-bound" not in [finding.kind for finding in report.findings]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("cause", "problem", "fixed"),
    [
        ("host-bound", {"loading": 20_000, "reads_loss": False}, {"loading": 0, "reads_loss": False}),
        ("readback", {"loading": 600, "reads_loss": True}, {"loading": 600, "reads_loss": False}),
    ],
)
def test_the_planted_cause_comes_first_and_its_fix_is_predicted(seed, cause, problem, fixed):
    first = gpuwhy.report(trace_of(training(seed, logs=False, **problem))).findings[0]
    predicted = (first.baseline_ns - first.saving_ns) / first.instances
    assert first.kind == cause
    assert predicted == pytest.approx(training(seed, logs=False, **fixed).mean_of_last(first.instances), rel=0.05)


def step_times(trace, **options):
    report = gpuwhy.report(trace, **options)
    steady = report.scope.steady_state
    times, count = (steady, steady.steps) if steady else (report, report.scope.instances)
    savings = {one.kind: round(one.saving_ns / one.instances, -2) for one in report.findings if not one.is_minor}
    return times.wall_ns / count, times.gpu_busy_ns / times.gpu_available_ns, savings


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("program", [training, generation])
def test_copying_a_process_or_shifting_the_trace_changes_no_step_time(program, seed):
    planted = program(seed)
    alone = step_times(trace_of(planted))
    assert step_times(trace_of(planted, planted)) == alone
    assert step_times(trace_of(planted, shift=10**9 + seed)) == alone


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_copying_a_process_changes_no_pass_of_a_range(seed):
    planted = training(seed, annotation="step {}")
    assert step_times(trace_of(planted, planted), range="step") == step_times(trace_of(planted), range="step")


def test_each_process_has_its_own_steps():
    fast, slow = training(1, loading=300), training(1, loading=9000)
    steady = gpuwhy.report(trace_of(fast, slow)).scope.steady_state
    means = {total.process: total.ns / total.steps for total in steady.processes}
    assert means == pytest.approx({1: fast.mean_of_last(15), 2: slow.mean_of_last(15)}, rel=0.1)
    assert steady.gpus == 1
