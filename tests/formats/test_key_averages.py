"""PyTorch's `key_averages` tables, in each layout and however they were pasted."""

import contextlib
import io
import json
import os
import random
import re
import sys
import textwrap
from pathlib import Path

import pytest
from loaded_averages import MS, OLD, TIMED_BY_EVENTS, loaded, report, said
from written_averages import (
    KEY_AVERAGES_TEXT,
    MEMORY,
    ON_CPU,
    ON_GPU,
    TRAINING,
    USUAL,
    annotation,
    cells,
    operator,
    table,
    work,
)

import gpuwhy
from gpuwhy.output.terminal.report_text import show_report
from gpuwhy.output.terminal.screen import Screen


def assert_is_training(result):
    counts = result.counts
    assert (counts.api_calls, counts.kernels, counts.copies, counts.memsets) == (100, 60, 20, 5)
    assert (result.gpu_busy_ns, result.table.self_cpu_ns) == (83 * MS, 90 * MS)
    # Two of the kernels differ only after the width at which PyTorch cuts names by default.
    is_merged = any(activity.count == 30 + 10 for activity in result.activities)
    assert ([damage.kind for damage in result.quality], result.scope.instances) == (["cut-name"] * is_merged, 1)
    assert (result.operators[0].name, result.operators[0].self_gpu_ns) == ("aten::addmm", 50 * MS)
    assert result.activities[0].name == "ampere_sgemm_128x64_tn"


@pytest.mark.parametrize(
    "titles",
    [
        USUAL,
        (*ON_CPU, *ON_GPU, *MEMORY, "# of Calls"),
        (*ON_CPU, *ON_GPU, *MEMORY[:2], "# of Calls", "Node ID"),
        (*USUAL, "Total MFLOPs"),
        (*USUAL, "Node ID", "Input Shapes", "Total MFLOPs"),
        (*USUAL, "Input Shapes", "Total MFLOPs", "Source Location"),
        (*USUAL, "Source Location"),
        ("Self CPU", "CPU total", "Self CUDA", "# of Calls"),
    ],
)
@pytest.mark.parametrize("has_footer", [True, False])
def test_every_choice_of_columns_gives_the_same(titles, has_footer):
    result = report(table(TRAINING, titles, has_footer=has_footer or "Self CPU %" not in titles))
    assert_is_training(result)
    assert result.operators[0].shapes == ("[[64], [32, 64], [64, 64], [], []]" if "Input Shapes" in titles else None)
    assert result.operators[0].source == ("train.py(17): step" if "Source Location" in titles else None)


def pipe_table(mark=""):
    header, rows, footer = cells(TRAINING)
    rows = [[mark + name + mark if mark else re.sub("([_<>])", r"\\\1", name), *rest] for name, *rest in rows]
    lines = ["| " + " | ".join(row) + " |" for row in (header, [":--"] * len(header), *rows)]
    return "\n".join([*lines, "", *(re.sub("(.*:)", r"**\1**", line) for line in footer)])


def delimited(delimiter):
    header, rows, footer = cells(TRAINING)
    quote = '"' * (delimiter != "\t")
    return "\n".join([*(delimiter.join(quote + cell + quote for cell in row) for row in (header, *rows)), *footer])


def prefixed(prefix, text=KEY_AVERAGES_TEXT):
    return "".join(prefix.format(number) + line for number, line in enumerate(text.splitlines(keepends=True)))


PASTED = {
    **{side: KEY_AVERAGES_TEXT.replace("CUDA", side) for side in ("XPU", "GPU", "Device", "NPU")},
    "collapsed": re.sub(" +", " ", KEY_AVERAGES_TEXT),
    "no-break spaces": KEY_AVERAGES_TEXT.replace("  ", " \xa0"),
    "only no-break spaces": KEY_AVERAGES_TEXT.replace(" ", "\xa0"),
    "crlf": KEY_AVERAGES_TEXT.replace("\n", "\r\n"),
    "blank lines": KEY_AVERAGES_TEXT.replace("\n", "\n\n"),
    "fenced": f"Why is this slow? 100% of it.\n\n```text\n{KEY_AVERAGES_TEXT}```\n\nIt takes 3.1s, and 2.0s before.",
    "quoted": prefixed("> ", f"```\n{KEY_AVERAGES_TEXT}```\n"),
    "commented": prefixed("# "),
    "srun": prefixed("0: "),
    "timestamps": prefixed("2026-03-01T10:00:{:02}.123Z "),
    "logger": "INFO 10:00:00 profiler.py:88] " + KEY_AVERAGES_TEXT,
    "pipes": pipe_table(),
    "pipes and code": pipe_table("`"),
    "quoted pipes": prefixed("> ", pipe_table("**")),
    "pipes and bold code": pipe_table("`").replace("| `", "| **`").replace("` |", "`** |"),
    "tabs": delimited("\t"),
    "quoted tabs": delimited(",").replace('","', '"\t"'),
    "pipes and no-break spaces": pipe_table().replace(" ", "\xa0"),
    "commas": delimited(","),
    "decimal commas": re.sub(r"(?<=\d)\.(?=\d)", ",", delimited(";")),
    "not printed": repr(KEY_AVERAGES_TEXT),
    "no header": KEY_AVERAGES_TEXT.split("\n", 3)[3],
    "late": "epoch 1: loss 0.25, 3.1s, 97%\n" * 10_000 + KEY_AVERAGES_TEXT + "done in 3.1s\n",
    "left-aligned": table(TRAINING, align="<"),
    "whole names": table(TRAINING, width=200),
    "overloads": KEY_AVERAGES_TEXT.replace("Name", "Name  Overload Name").replace("::addmm", "::addmm  default"),
}


@pytest.mark.parametrize("name", PASTED)
def test_every_way_to_paste_gives_the_same(name):
    assert_is_training(report(PASTED[name]))


def test_a_table_after_much_output_is_found_in_a_pipe_too(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PASTED["late"].encode())))
    assert json.loads(cli("report", "-", "--json").stdout)["counts"]["kernels"] == 60


def test_a_real_table_gives_the_counts_and_the_time_of_its_trace():
    result = gpuwhy.report(gpuwhy.load(Path(__file__).parents[2] / "examples" / "key_averages.txt"))
    counts = result.counts
    assert (counts.api_calls, counts.kernels, counts.copies, counts.memsets) == (353, 232, 24, 32)
    assert (result.gpu_busy_ns, [damage.kind for damage in result.quality]) == (138_391_000, ["cut-name"])


@pytest.mark.parametrize("is_in_footer", [True, False])
@pytest.mark.parametrize("name", ["ProfilerStep*", "my_step"])
def test_an_annotation_is_no_kernel(name, is_in_footer):
    events = [annotation(name, 10, 88_000), operator(name, 10, 0, 90_000, 0, 83_000), *TRAINING]
    result = report(table(events, gpu=171_000 if is_in_footer else None))
    assert_is_training(result)
    assert f"{name} is an annotation: its 88.0 ms" in said(result)
    assert ("and so is too high" if is_in_footer else "leaves annotations out") in said(result)


def test_an_annotation_with_no_row_for_the_cpu_shows_by_its_excess():
    assert_is_training(report(table([annotation("forward", 10, 40_000), *TRAINING])))


def test_a_kernel_with_a_plain_name_is_not_taken_for_the_annotation():
    events = [work("convolve", 5, 9_000), annotation("tail", 1, 1_200), work("finish", 1, 1_000)]
    result = report(table([*events, operator("cudaLaunchKernel", 6, 60)]))
    assert [activity.name for activity in result.activities] == ["convolve", "finish"]


@pytest.mark.parametrize("name", ["triton_poi_fused_add_0", "my_softmax"])
def test_a_kernel_that_is_named_after_its_operator_is_a_kernel(name):
    result = report(table([operator(name, 7, 100, 200, 900), work(name, 7, 900), operator("cuLaunchKernel", 7, 100)]))
    assert (result.counts.kernels, result.gpu_busy_ns, result.quality) == (7, 900_000, ())


def test_events_are_known_by_their_records_where_the_calls_are_shown():
    events = [operator("aten::mul", 5, 20, 40, 300), operator("cudaEventRecord", 10, 20)]
    result = report(table(events, gpu=300))
    assert (result.gpu_busy_ns, result.quality) == (None, ())
    assert "between CUDA events" in said(result)


def test_an_operator_around_all_the_work_shows_that_a_cut_tables_footer_counts_annotations():
    events = [annotation("my_step", 10, 88_000), operator("my_step", 10, 0, 90_000, 0, 83_000), *TRAINING]
    result = report(table(events, gpu=171_000, keep=lambda events: events[:5]))
    assert (result.gpu_busy_ns, result.table.missing_gpu_ns) == (83 * MS, 33 * MS)
    assert "and so is too high" in said(result)


def test_a_table_that_was_printed_with_no_rows_is_refused_as_such():
    with pytest.raises(gpuwhy.GpuwhyError, match="with no rows"):
        loaded(table(TRAINING, keep=lambda events: []))


def test_tables_of_one_profile_are_joined_and_not_added():
    halves = [operator("aten::addmm", 10, 350, 450, 25_000, shapes=shapes) for shapes in ("[[1]]", "[[2]]")]
    by_shape = table([*halves, TRAINING[0], *TRAINING[2:]], (*USUAL, "Input Shapes"), keep=lambda events: events[:1])
    first = table(TRAINING, keep=lambda events: events[:10])
    last = table(TRAINING, keep=lambda events: events[:5:-1], width=80)
    assert_is_training(report(by_shape + first + last))


def test_tables_of_other_profiles_are_runs():
    text = KEY_AVERAGES_TEXT + "after the fix:\n" + table(TRAINING[:3] + TRAINING[-1:], keep=lambda events: events[1:])
    together = report(text)
    assert (together.scope.instances, together.counts.kernels, together.gpu_busy_ns) == (2, 80, 133 * MS)
    assert_is_training(report(text, range="run 1"))
    assert report(text, range="run 2").table.missing_cpu_ns == 100_000


def test_runs_on_the_cpu_alone_can_be_chosen():
    titles = (*ON_CPU, "# of Calls")
    text = table(TIMED_BY_EVENTS, titles) + table(TIMED_BY_EVENTS[:2], titles)
    assert report(text, range="run 2").table.self_cpu_ns == MS


def test_ranks_that_print_in_turns_are_runs():
    other = table([*TRAINING[:2], work("ampere_sgemm_128x64_tn", 20, 51_000), *TRAINING[3:]])
    pairs = zip(prefixed("0: ").splitlines(), prefixed("1: ", other).splitlines(), strict=True)
    text = "\n".join(line for pair in pairs for line in pair)
    assert_is_training(report(text, range="run 1"))
    assert report(text, range="run 2").gpu_busy_ns == 84 * MS


def test_rows_that_add_up_to_too_much_are_counted():
    lines = KEY_AVERAGES_TEXT.splitlines(keepends=True)
    assert loaded("".join(lines[:9] + lines[3:])).damage == {"excess-rows": 1}


@pytest.mark.parametrize(("right", "wrong"), [("2.500ms", "2.5x0ms"), ("  20  \n", "  2  \n")])
def test_a_damaged_row_is_counted(right, wrong):
    (line,) = (line for line in KEY_AVERAGES_TEXT.splitlines(keepends=True) if "ampere" in line)
    trace = loaded(KEY_AVERAGES_TEXT.replace(line, line.replace(right, wrong)))
    assert trace.damage == {"unreadable-record": 1, "missing-rows": 1}
    assert gpuwhy.report(trace).table.missing_gpu_ns == 50 * MS


@pytest.mark.parametrize("width", range(40, 200, 7))
@pytest.mark.parametrize("how", ["terminal", "mail", "cut"])
def test_a_wrapped_or_narrow_table_is_read_whole_or_refused(how, width):
    pieces = {
        "terminal": lambda line: [line[start : start + width] for start in range(0, len(line), width)],
        "mail": lambda line: textwrap.wrap(line, width),
        "cut": lambda line: [line[:width]],
    }[how]
    try:
        result = report("\n".join(piece for line in KEY_AVERAGES_TEXT.splitlines() for piece in pieces(line)))
    except gpuwhy.GpuwhyError as error:
        assert "wrapped" in str(error)
    else:
        assert_is_training(result)


def mutated(text, rng):
    lines = text.splitlines(keepends=True)
    row = rng.randrange(len(lines))
    words = re.split("( +)", lines[row])
    odd = [
        "0.000us",
        "-5.000ms",
        "9" * 19 + "s",
        "999999.000s",
        "0.00%",
        "4994.87%",
        "NaN",
        "0",
        "|",
        "Name",
        "...",
        "",
    ]
    words[rng.randrange(len(words))] = rng.choice(odd)
    lines[row] = rng.choice(["".join(words), "".join(words), "", lines[row] * 2, rng.choice(lines), lines[row][:70]])
    return "".join(lines) or "\n"


@pytest.mark.parametrize("seed", range(4))
def test_any_damage_gives_a_possible_report_or_one_line(seed):
    rng = random.Random(seed)
    samples = [PASTED[name] for name in ("GPU", "pipes", "commas", "no header")]
    samples += [table(TIMED_BY_EVENTS, OLD), table([annotation("step", 1, 9e4), *TRAINING], has_footer=False)]
    for _ in range(40 * int(os.environ.get("GPUWHY_FUZZ_FACTOR", 1))):
        text = "\n".join(rng.choices(samples, k=rng.randint(1, 2)))
        for _ in range(rng.randint(1, 12)):
            text = mutated(text, rng)
        try:
            trace = loaded(text)
        except gpuwhy.GpuwhyError as error:
            assert re.fullmatch(r"table (is|has) [^\n]+\.", str(error))
            continue
        result = gpuwhy.report(trace)
        show_report(Screen(io.StringIO()), result, "table")
        assert result.withheld == ()
        assert all(int(share) <= 100 for share in re.findall(r"[ (](\d+)%(?:\)| of the)", said(result)))
        with contextlib.suppress(gpuwhy.GpuwhyError):
            gpuwhy.explain(trace, rng.choice(TRAINING).name)
