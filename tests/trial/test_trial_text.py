"""A trial as text, Markdown and JSON."""

import json
from dataclasses import replace
from importlib.resources import files

import jsonschema
import pytest
from simulated_programs import Program, by_factors, change

from gpuwhy.experiments.changes.change import Edit
from gpuwhy.experiments.trial.results import StepTime
from gpuwhy.output.terminal.trial_text import trial_markdown

CHANGES = (
    change("half-precision", "mixed-precision"),
    change("channels-last", "layout"),
    change("no-cudnn-attention", "compilation"),
    change("workers", "host-bound"),
    change("compile", "fusion", compiles=True),
)
SHARES = {"mixed-precision": 0.5, "layout": 0.2, "compilation": 0.1, "host-bound": 0.05, "fusion": 0.3}


@pytest.fixture(scope="module")
def trial():
    return Program(
        by_factors(220, **{"half-precision": 0.5, "channels-last": 1.1, "compile": 0.7}),
        lambda made: SHARES,
        CHANGES,
        fails=lambda made, number: "out-of-memory" if "workers" in made else None,
        loss=lambda made: 3.0 if "no-cudnn-attention" in made else 2.0,
    ).trial()


def test_the_text_fits_one_screen_and_leads_with_the_answer(trial):
    lines = str(trial).splitlines()
    assert (len(lines) <= 30, max(map(len, lines)) <= 100) == (True, True)
    assert lines[0].startswith("train.py: 22")
    assert lines[0].endswith("times as fast")
    row = {line.split()[0]: line for line in lines if line.startswith("  ")}
    assert row["half-precision"].endswith("kept, -50%")
    assert (row["channels-last"].endswith("slower, +10%"), "*" in row["channels-last"]) == (True, True)
    assert row["workers"].endswith("out of memory")
    assert row["no-cudnn-attention:"].endswith("The losses differ by 50%, and the baseline's own by 0%.")
    assert "  on top of half-precision:" in lines
    assert "repaid after" in str(trial)


def with_edits(trial, *edits):
    return replace(trial, best=replace(trial.best, edits=edits))


def test_each_edit_is_shown_at_its_place(trial):
    shown = with_edits(
        trial,
        Edit("    with cast():\n        y = f(x)", "instead", "a.py", 3, "    y = f(x)"),
        Edit("net.compile()", "after", "a.py", 8, "net = Net(\n)"),
        Edit("export A=1", "shell"),
        Edit("workers=4", "described", hint="Where the loader is made"),
    )
    assert str(shown).split("\n  At ")[1].split("\n\n")[0].splitlines() == [
        "a.py:3:",
        "  -     y = f(x)",
        "  +     with cast():",
        "  +         y = f(x)",
        "  After a.py:9:",
        "  + net.compile()",
        "  In the shell, in front of the command:",
        "  + export A=1",
        "  Where the loader is made:",
        "  + workers=4",
    ]


def test_markdown_has_a_row_for_each_change_and_keeps_the_programs_text_as_text(trial):
    crashed = replace(trial.changes[0], reason="<img src=x> | @all\x1b[2J")
    text = trial_markdown(with_edits(replace(trial, changes=(crashed, *trial.changes[1:])), Edit("'```'", "shell")))
    table = [line for line in text.splitlines() if line.startswith("|")]
    assert (len(table), {line.count("|") for line in table}) == (len(trial.changes) + 2, {8})
    assert not any(special in text for special in ("<img", "@all", "\x1b"))
    assert "\n````diff\n" in text


def test_the_json_follows_the_schema(trial):
    jsonschema.validate(json.loads(trial.to_json()), json.loads((files("gpuwhy") / "results.schema.json").read_text()))


@pytest.mark.parametrize(("has_trace", "why"), [(True, "No finding has a change"), (False, "No GPU work was seen")])
def test_a_trial_with_nothing_to_try_says_why_and_what_to_do(has_trace, why):
    text = str(Program(by_factors(5), changes=CHANGES, has_trace=has_trace).trial())
    assert ("no change was tried" in text, why in text, "--against" in text) == (True, True, True)


def test_an_interval_that_says_nothing_is_not_shown():
    program = Program(by_factors(50), changes=CHANGES, drift=lambda seconds: 2 if seconds == 24 else 1)
    text = str(program.trial(["workers"], budget_seconds=50))
    assert text.startswith("train.py: a step takes roughly 6")
    assert ("roughly 50" in text, "too noisy" in text, "nothing else uses the GPU" in text) == (True, True, True)


def test_the_interval_of_the_best_is_given_as_one_of_its_speed_up(trial):
    measured = replace(trial.best.measured, before_ns=180_000_000, step=StepTime(40_000_000, 30_000_000, 60_000_000))
    text = " ".join(str(replace(trial, best=replace(trial.best, measured=measured))).split())
    assert "a step took 40.0 ms, which is 3.00 to 6.00 times as fast." in text


def test_a_kept_change_says_when_it_repays_its_own_cost():
    shares = {"mixed-precision": 0.8, "fusion": 0.1}
    step_ms = by_factors(100, **{"half-precision": 0.2, "compile": 0.8})
    trial = Program(step_ms, lambda made: shares, CHANGES, noise=0).trial()
    text = " ".join(str(trial).split())
    steps = trial.changes[-1].measured.one_off.repaid_after_steps
    assert steps in (20_000, 20_001)  # The count is rounded up, after floating-point error.
    assert f"compile: The first start takes 80.0 s longer, repaid by its own gain after {steps:,} steps" in text
    assert "With all these changes, the first start takes 80.0 s longer, repaid after 953 steps" in text


def compilable(**traits):
    return Program(by_factors(100, compile=0.5), lambda made: {"fusion": 0.5}, CHANGES, **traits)


def test_the_cost_of_the_only_kept_change_is_given_once():
    trial = compilable().trial()
    assert " ".join(str(trial).split()).count("first start takes") == 1


@pytest.mark.parametrize(("total", "is_too_short"), [(60, True), (1000, False), (None, False)])
def test_a_program_that_ends_before_even_a_later_start_is_repaid_is_told_so(total, is_too_short):
    trial = compilable(total_steps=total).trial()
    assert trial.total_steps == total
    assert (
        f"ends after {total} steps. Only a longer run repays compile." in " ".join(str(trial).split())
    ) == is_too_short


def test_a_pause_in_the_only_run_is_not_named():
    def interrupt(made, number):
        if number == 5:
            raise KeyboardInterrupt

    trial = compilable(pause=lambda made, number: 14 if made else None, fails=interrupt).trial()
    assert (trial.best.measured.runs, trial.best.late_pause_step) == (1, None)


def test_a_late_pause_that_the_users_own_clock_would_count_is_named():
    trial = compilable(pause=lambda made, number: (15 if number == 3 else 14) if made else None).trial()
    assert trial.best.late_pause_step == 14
    assert trial.best.measured.one_off.later_ns == pytest.approx(22e9, rel=0.01)
    assert "Step 14 has a one-off pause" in " ".join(str(trial).split())


@pytest.mark.parametrize("step", [lambda number: 2, lambda number: 11 + number % 4], ids=["early", "anywhere"])
def test_other_pauses_are_not_named(step):
    trial = compilable(pause=lambda made, number: step(number) if made else None).trial()
    assert trial.best.late_pause_step is None
    assert "pause" not in str(trial)
