"""A result says so where kernels' names were cut to the same text, and only there."""

from pathlib import Path

import pytest

import gpuwhy

EXAMPLES = Path(__file__).parents[2] / "examples"
TEMPLATES = [f"void reduce<float, int={size}>(float const *, float*, int)" for size in (256, 128)]
PLAIN = [f"sm80_xmma_gemm_f32f32_f32f32_f32_{layout}_tilesize128x128" for layout in ("tn", "nn")]


def summary(names):
    share = 100 / len(names)
    rows = [f"{share:6.2f}%  600.00ms        60  10.000ms  9.0000ms  11.000ms  {name}" for name in names]
    return ["==41== Profiling result:", "Time(%)      Time     Calls       Avg       Min       Max  Name", *rows]


def timeline(names):
    rows = [f"{300 + 2 * row}.63ms  1.6782ms         7  {name}" for row, name in enumerate(names)]
    return ["==41== Profiling result:", "   Start  Duration    Stream  Name", *rows]


def loaded(lines):
    Path("log").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return gpuwhy.load("log")


def cut_names(trace):
    return sum(damage.count for damage in gpuwhy.report(trace).quality if damage.kind == "cut-name")


@pytest.mark.parametrize("mark", ["", "…", "..."])
@pytest.mark.parametrize(("table", "names"), [(summary, TEMPLATES), (summary, PLAIN), (timeline, TEMPLATES)])
def test_names_that_are_cut_to_the_same_text_are_counted(table, names, mark):
    trace = loaded(table([*(name[:20] + mark for name in names), "fill(float*)"]))
    assert cut_names(trace) == 1


@pytest.mark.parametrize(
    "lines",
    [
        summary(TEMPLATES),
        summary([name[:36] + "…" for name in PLAIN]),
        summary([PLAIN[0], "fill(float*)"] * 2),
        summary([TEMPLATES[0]] * 2),
        timeline([PLAIN[0], TEMPLATES[0]] * 2),
    ],
    ids=["whole", "cut but distinct", "two ranks", "one signature twice", "runs of whole names"],
)
def test_names_that_cannot_have_merged_get_no_warning(lines):
    assert cut_names(loaded(lines)) == 0


def test_the_report_says_what_a_cut_name_means_and_what_to_do():
    text = " ".join(str(gpuwhy.report(loaded(summary([name[:20] for name in PLAIN])))).split())
    assert "may count as one; print the table as CSV" in text


def test_pytorchs_cut_names_are_counted():
    """Seven rows of this table begin as `vectorized_elementwise_kernel<4, at...`, and no other kernel has two."""
    assert cut_names(gpuwhy.load(EXAMPLES / "key_averages.txt")) == 1


def test_a_comparison_warns_of_cut_names():
    whole, cut = loaded(summary(PLAIN)), loaded(summary([name[:20] for name in PLAIN]))
    assert not any("cut the kernels' names" in caution for caution in gpuwhy.diff(whole, whole).cautions)
    assert any("cut the kernels' names" in caution for caution in gpuwhy.diff(whole, cut).cautions)
