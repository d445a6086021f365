"""The plot of launch times, and the card about overlap."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from simulator import Simulation
from written import FREE
from written_loops import Host

import gpuwhy
from gpuwhy.support.units import duration
from gpuwhy.trace.tables.activities import Direction, Memory

EXAMPLES = Path(__file__).parents[2] / "examples"


def launches_of(*call_lengths):
    host = Host()
    for length in call_lengths:
        host.launch(1, call_length=length)
    return host.finish()


def test_the_plot_counts_the_launches_of_its_finding_and_their_panel_says_why(opened):
    trace = gpuwhy.load(EXAMPLES / "train.gpuwhy")
    finding = next(one for one in gpuwhy.report(trace).findings if one.kind == "slow-launch")
    tab = opened(trace)
    expect(tab.locator("#launch-legend")).to_contain_text(f"{finding.count} slow after a stretch of host code")
    tab.click("button.minor >> text=Slow launches")
    expect(tab.locator("#details")).to_contain_text(f"This launch is slow. It is one of {finding.count} after")
    verdict = gpuwhy.explain(trace, finding.event).slow_launch.verdict
    assert tab.locator("#details").inner_text().count(verdict) == 1
    tab.evaluate("viewer.change({ finding: '' })")
    expect(tab.locator("#details")).not_to_contain_text("Slow launches")
    assert tab.locator("#details").inner_text().count(verdict) == 1


@pytest.mark.parametrize("name", ["malloc_launch", "train", "bank_conflicts", "uploads"])
def test_no_finding_has_a_sentence_of_its_advice_twice_in_the_panel(opened, name):
    trace = gpuwhy.load(EXAMPLES / f"{name}.gpuwhy")
    tab = opened(trace)
    findings = gpuwhy.report(trace).findings
    assert findings
    for place, finding in enumerate(findings):
        tab.evaluate("(place) => viewer.choose(viewer.model.content.findings[place], false)", place)
        shown = tab.locator("#details").inner_text()
        assert {shown.count(sentence) for sentence in finding.advice.split(". ")} == {1}


def test_the_keys_walk_the_plot_and_a_long_launch_is_not_usual(opened):
    tab = opened(launches_of(5, 6, 7_000, 4, 5.5))
    expect(tab.locator("#launch-legend span:has(.dot)")).to_have_text(["4 usual", "1 slow"])
    tab.focus("#launches")
    spoken = tab.locator("#launch-card .spoken")
    expect(spoken).to_contain_text("cudaLaunchKernel: 7.00 ms, slow")
    for key, time in [("ArrowRight", 4), ("ArrowUp", 5), ("End", 5.5), ("ArrowUp", 6), ("ArrowRight", 7_000)]:
        tab.keyboard.press(key)
        expect(spoken).to_contain_text(duration(1000 * time))
    tab.keyboard.press("Enter")
    expect(tab.locator("#details")).to_contain_text("This launch is slow: a typical one takes 5.5 µs.")


def test_a_launch_has_a_tooltip_and_a_click_selects_it(opened):
    tab = opened(launches_of(5, 5, 7_000, 5, 5))
    tab.locator("#launches").scroll_into_view_if_needed()
    tab.focus("#launches")
    place = tab.locator("#launch-card .cursor").evaluate("(one) => ({ x: one.offsetLeft, y: one.offsetTop })")
    tab.locator("#launches").blur()
    tab.hover("#launches", position=place)
    expect(tab.locator("#tooltip")).to_contain_text("cudaLaunchKernel: 7.00 ms, slow")
    tab.click("#launches", position=place)
    expect(tab.locator("#details h3").first).to_contain_text("cudaLaunchKernel: 7.00 ms")


@pytest.mark.parametrize(
    ("step", "shown", "hidden"),
    [
        (("launch", FREE, 100), "#launch-card", "#overlap"),
        (("copy", FREE, Direction.UPLOAD, 1_000_000, Memory.PINNED), "#overlap", "#launch-card"),
    ],
)
def test_a_card_without_data_is_not_shown(opened, step, shown, hidden):
    tab = opened(Simulation([step, ("sync_device",)]).trace)
    expect(tab.locator(shown)).to_be_visible()
    expect(tab.locator(hidden)).to_be_hidden()


def test_the_overlap_card_gives_the_gain_of_overlap_alone(opened):
    work = [("copy", FREE, Direction.UPLOAD, 150_000_000, Memory.PINNED), ("launch", FREE, 70_000), ("sync_device",)]
    trace = Simulation([("launch", FREE, 5), ("host", 140_000), *work]).trace
    saving = gpuwhy.overlap(trace).sweep.saving_ns
    assert 1e6 < saving < 3.1e6
    expect(opened(trace).locator("#overlap")).to_contain_text(f"Overlap alone saves about {duration(saving)}")
