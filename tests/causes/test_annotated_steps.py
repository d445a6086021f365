"""What a program says of its steps wins over any pattern. Times are microseconds."""

import re
import shlex

import pytest
from written import FREE, OTHER_FREE, Written
from written_sequences import found, loops, steady, steps, traced, unique

import gpuwhy
from gpuwhy.platforms.step_names import range_family, step_name

LAYERS = [*["linear", "gelu", "norm"] * 6]


@pytest.mark.parametrize(
    ("name", "family", "number", "kind"),
    [
        ("ProfilerStep#7", "ProfilerStep", 7, None),
        ("ProfilerStep#7, op_id = 12", "ProfilerStep", 7, None),
        ("Optimizer.step#AdamW.step", "Optimizer.step#AdamW.step", None, None),
        ("execute_context_2(6144)_generation_3(3)", "execute", None, "mixed"),
        ("execute_32_context_0(sq0sk0)_generation_32(sq32sk55086)", "execute", None, "decode"),
        ("execute_new_4_cached_0", "execute", None, "prefill"),
        ("step[DECODE bs=64]", "step", None, "decode"),
        ("step[EXTEND bs=2 toks=14721]", "step", None, "prefill"),
        ("[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs", "[Executor] _forward_step", 65, "prefill"),
        ("train#step_num=3,_r=1#", "train", 3, None),
        ("step 17", "step", 17, None),
        ("val_batch_2", "val_batch", 2, "validation"),
        ("Iteration", "Iteration", None, None),
    ],
)
def test_what_a_steps_name_says(name, family, number, kind):
    assert step_name(name)[1:] == (family, number, kind)


@pytest.mark.parametrize("name", ["layer 3", "epoch 2", "batch_norm", "aten::native_batch_norm, op_id = 4", "stepper"])
def test_other_names_are_no_steps(name):
    assert step_name(name) is None


@pytest.mark.parametrize(
    ("name", "family"),
    [("aten::mm, seq = 4, op_id = 9, sizes = [[2, 2]]", "aten::mm"), ("stage_2", "stage_2"), ("load#3", "load")],
)
def test_families_of_other_ranges(name, family):
    assert range_family(name) == family


def test_a_range_is_taken_by_its_name_with_or_without_its_number():
    trace = traced([(f"{name} {number}", ["a"]) for number in (1, 2, 10) for name in ("step", "layer")])
    counts = {name: gpuwhy.report(trace, range=name).scope.instances for name in ("step", "step 1", "layer", "layer 2")}
    assert counts == {"step": 3, "step 1": 1, "layer": 3, "layer 2": 1}
    assert gpuwhy.whatif(trace, faster={"step 1": 2}).predicted_ns < gpuwhy.whatif(trace).predicted_ns


def test_a_name_that_ranges_have_as_it_is_takes_no_numbered_ones():
    trace = traced([("conv", ["a"]), ("conv1", ["b"]), ("conv2", ["c"])])
    assert gpuwhy.report(trace, range="conv").scope.instances == 1


def test_one_annotated_step_is_the_step_and_its_layers_are_not():
    report = gpuwhy.report(traced([("ProfilerStep#4", [50_000, "embed", *LAYERS, "sync"])]))
    assert [(loop.count, loop.source, loop.is_step) for loop in report.scope.loops] == [
        (1, "annotation", True),
        (6, "pattern", False),
    ]
    assert report.scope.steady_state.wall_ns == report.wall_ns > 50_000_000


def test_the_host_time_before_the_first_call_belongs_to_the_first_step():
    report = gpuwhy.report(traced([(f"ProfilerStep#{number}", [100_000, "a", "sync"]) for number in range(3)]))
    (finding,) = [finding for finding in report.findings if not finding.is_minor]
    assert report.scope.steady_state.wall_ns == pytest.approx(3 * 100_200_000, rel=0.001)
    assert (finding.kind, round(finding.saving_ns / finding.baseline_ns, 2)) == ("host-bound", 1)


def test_the_time_between_two_ranges_belongs_to_the_second():
    state = steady([word for number in range(4) for word in (5_000, (f"step {number}", ["a", "sync"]))])
    assert state.spread.median_ns == pytest.approx(5_230_000, rel=0.01)


def test_a_profilers_single_step_yields_to_the_optimizers_steps_within_it():
    words = [word for _ in range(5) for word in (*LAYERS, ("Optimizer.step#SGD.step", ["update"]))]
    assert found(traced([("ProfilerStep#1", words)])).step.name == "Optimizer.step#SGD.step"


def test_an_empty_last_step_is_left_out_and_an_outer_pattern_is_listed():
    epoch = [*((f"step {number}", LAYERS) for number in range(4)), *unique("check", 6)]
    assert loops([*epoch * 4, ("step 99", [])])[:2] == [4, 16]


def test_an_unnumbered_name_must_repeat():
    assert steps([("step", ["embed", *LAYERS])] * 2) == 12
    assert steps([("step", ["embed", *LAYERS])] * 3) == 3


def test_work_that_outlasts_the_steps_takes_no_time_from_them():
    written = Written()
    written.kernel("resident", 0, (7, 50_000), OTHER_FREE)
    for number, start in enumerate(range(1000, 6000, 1000)):
        written.range(f"step {number}", (start, start + 1000))
        written.kernel("work", start + 10, (start + 17, start + 500), FREE)
    assert gpuwhy.report(written.trace()).scope.steady_state.wall_ns == 5_000_000


def test_every_range_on_offer_works_when_typed(cli):
    names = ["a, b", "it's", "x" * 60, "-v", "tab\there", "## forward ##", "ns::load"]
    traced([(name, [1000, name[0]]) for name in names]).save("t")
    (offer,) = re.findall("--range takes (.*)", cli("report", "t").stdout)
    offered = [shlex.split(word)[0] for word in offer.split(", ")]
    assert sorted(offered) == ["## forward ##", "ns::load"]
    assert [cli("report", "t", "--range", name).returncode for name in offered] == [0, 0]


def test_steps_are_counted_through_if_their_numbers_restart():
    epoch = [(f"step {number}", [9000 * (number == 3), "a"]) for number in range(5)]
    assert sorted(step.number for step in steady(epoch * 2).slow.slowest) == [4, 9]


def test_a_misspelt_kind_of_step_gets_the_right_one_suggested():
    trace = traced([("step[DECODE bs=1]", "a"), ("step[EXTEND bs=1]", "b")] * 3)
    with pytest.raises(gpuwhy.GpuwhyError, match="Try 'decode'"):
        gpuwhy.report(trace, range="decod")


def test_the_loops_within_many_annotated_steps_are_counted_from_a_part(monkeypatch):
    monkeypatch.setattr("gpuwhy.causes.loops.steps._SUBMITS_SEARCHED", 200)
    step, inner = gpuwhy.report(
        traced([(f"step {number}", ["embed", "mask", *LAYERS]) for number in range(50)])
    ).scope.loops
    assert (step.count, inner.count, inner.count_in_outer) == (50, pytest.approx(300, rel=0.05), 6)
