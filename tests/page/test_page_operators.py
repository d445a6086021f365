"""The table by operator, and the roofline plot."""

import re

import pytest
from playwright.sync_api import expect
from written_models import BF16_GEMM, TOKENS, WIDTH, Model, transformer_block

import gpuwhy

LIT_LENGTHS = "[...viewer.model.events.length].filter((_, event) => viewer.timeline.emphasis.flags[event])"


def two_precisions(**options):
    """Two products run in FP32 and one, of the same operator, in 16 bits."""
    model = Model(**options)
    transformer_block(model)
    model.product(TOKENS, WIDTH, 2 * WIDTH, 100, BF16_GEMM, type="bfloat16")
    return model.finish()


def number(locator, attribute):
    return float(locator.get_attribute(attribute))


def test_the_table_has_the_terminals_rows_and_selects_an_operators_kernels(opened, cli):
    tab = opened(two_precisions())
    printed = [re.split(r"\s{2,}", line.strip()) for line in cli("kernels", "trace.gpuwhy").stdout.splitlines()]
    rows = tab.locator("#operators tbody tr")
    shown = rows.evaluate_all("(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))")
    assert [cells[:-2] for cells in shown] == [cells for cells in printed if cells[0].startswith("aten::")]
    assert shown[0][-2:] == ["160 GFLOP", "404.0 MB"]
    rows.first.click()
    expect(tab.locator("#matches")).to_contain_text("aten::mm: 3 ")
    assert tab.evaluate(LIT_LENGTHS) == [1_300_000, 1_300_000, 100_000]


def test_each_precision_has_its_own_dot_and_roof(opened):
    trace = two_precisions()
    peaks = gpuwhy.list_kernels(trace).utilization.peak_gflops
    tab = opened(trace)
    expect(tab.locator(".roofline line.roof")).to_have_count(3)
    slow, fast = (tab.locator(f"circle[aria-label^='aten::mm in {math}']") for math in ("FP32", "16-bit"))
    low, high = (number(tab.locator(f"line.roof.{math}"), "y1") for math in ("fp32", "half"))

    def rate(dot):
        return peaks["fp32"] * (peaks["half"] / peaks["fp32"]) ** ((number(dot, "cy") - low) / (high - low))

    assert [rate(slow), rate(fast)] == pytest.approx([64e9 / 1_300_000, 32e9 / 100_000])
    fast.hover()
    expect(tab.locator("#tooltip")).to_contain_text("32% of the limit")
    fast.click()
    expect(tab.locator("#matches")).to_contain_text("aten::mm in 16-bit: 1 ")
    assert tab.evaluate(LIT_LENGTHS) == [100_000]


def test_dots_are_walked_by_keyboard_longest_first(opened):
    tab = opened(two_precisions())
    tab.focus(".roofline [tabindex='0']")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".roofline :focus")).to_have_attribute("aria-label", re.compile("^aten::mm in 16-bit"))
    tab.keyboard.press("Home")
    tab.keyboard.press("Enter")
    expect(tab.locator("#matches")).to_contain_text("aten::mm in FP32: 2 ")


def test_without_operators_there_is_neither_table_nor_plot(opened):
    tab = opened(two_precisions(shapes=False))
    expect(tab.locator("#activities")).to_be_visible()
    expect(tab.locator("#operators")).to_have_count(0)


def test_only_the_bounds_that_rows_have_are_explained(fixtures):
    text = str(gpuwhy.list_kernels(gpuwhy.load(fixtures.parents[1] / "examples" / "vit.gpuwhy")))
    assert "  memory or L2: " in text
    assert "  L2: " not in text


def test_every_column_of_figures_sorts_by_its_figure(opened):
    trace = two_precisions()
    groups = gpuwhy.list_kernels(trace).groups
    columns = opened(trace).evaluate("viewer.model.content.sideViews.operators.columns")
    values = {column["title"]: column["values"] for column in columns}
    assert [title for title, figures in values.items() if figures is None] == ["bound"]
    assert values["time"] == [group.ns for group in groups]
    assert values["kernels"] == [group.runs for group in groups]
    assert values["of limit"] == values["reaches"] == [group.limit_share or 0 for group in groups]
    assert values["FLOPs"][0] == 160e9
