"""The flame graph of the host code that the GPU waited for."""

import pytest
from playwright.sync_api import expect
from written_host import library, loop, own
from written_loops import Host

import gpuwhy
from gpuwhy.support.units import duration, percent

MARKUP = "<img src=x onerror=alert(1)>"


def step(host, _number):
    host.run(6000, library("decode"), library("_wrapped"), own("load", 20))
    host.run(3000, own("augment", 31), own("load", 21))
    host.run(2000, own(MARKUP, 40))
    host.launch(100)
    host.sync_stream()


def frame(tab, label):
    return tab.locator("#flame button", has_text=label)


def width(locator):
    return locator.evaluate("(element) => element.getBoundingClientRect().width")


def test_frames_have_the_times_of_explain_and_zoom_on_a_click(opened):
    trace = loop(step)
    result = gpuwhy.explain(trace, "host")
    decode = next(node for node in result.tree if node.name.endswith("decode"))
    tab = opened(trace)
    expect(tab.locator("#flame h2")).to_contain_text(str(result).splitlines()[0])
    whole = width(frame(tab, "all host code"))
    assert width(frame(tab, "decode")) / whole == pytest.approx(decode.ns / result.host.ns, abs=0.002)
    expect(frame(tab, "_wrapped")).to_have_count(0)
    expect(frame(tab, MARKUP)).to_have_count(1)
    assert "/project" not in tab.evaluate("JSON.stringify(viewer.model.content.sideViews)")
    frame(tab, "decode").hover()
    figures = f"{duration(decode.ns / result.instances)} a step, {percent(decode.ns, result.host.ns)} of the host code"
    expect(tab.locator("#tooltip")).to_contain_text(figures)
    frame(tab, "train.py:21 in load").click()
    expect(frame(tab, "decode")).to_have_count(0)
    assert width(frame(tab, "augment")) == pytest.approx(whole, abs=1)
    frame(tab, "all host code").click()
    expect(frame(tab, "decode")).to_have_count(1)


def test_frames_are_walked_and_zoomed_by_keyboard_from_one_stop(opened):
    tab = opened(loop(step))
    tab.focus("#flame [tabindex='0']")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        tab.keyboard.press(key)
    expect(frame(tab, "train.py:21 in load")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(frame(tab, "decode")).to_have_count(0)
    expect(frame(tab, "train.py:21 in load")).to_be_focused()
    tab.keyboard.press("ArrowDown")
    expect(tab.locator("#tooltip")).to_contain_text("train.py:31 in augment")
    expect(tab.locator("#flame [tabindex='0']")).to_have_count(1)
    tab.keyboard.press("Escape")
    expect(frame(tab, "decode")).to_have_count(1)


def test_host_code_that_the_gpu_hardly_waits_for_gets_no_graph(opened):
    def busy_step(host, _number):
        host.run(1000, own("load"))
        host.launch(200_000)
        host.sync_stream()

    tab = opened(loop(busy_step, steps=5))
    expect(tab.locator("#steps")).to_be_visible()
    expect(tab.locator("#flame")).to_have_count(0)


def test_host_code_of_which_next_to_nothing_is_known_gets_no_graph(opened):
    host = Host()
    host.launch(10)
    host.written.range("brief", (host.now, host.now + 300))
    host.work(10_000)
    host.launch(10)
    host.sync_stream()
    trace = host.written.trace()
    assert gpuwhy.explain(trace, "host").tree
    tab = opened(trace)
    expect(tab.locator("#calls")).to_be_visible()
    expect(tab.locator("#flame")).to_have_count(0)


LIT_GAPS = """viewer.model.rows.flatMap(({ gaps }) => [...(gaps?.start.keys() ?? [])]
  .filter((index) => viewer.timeline.emphasis.hasGap(gaps, index))
  .map((index) => [gaps.start[index], gaps.end[index], viewer.timeline.nameOf(gaps, index)]))"""


@pytest.mark.parametrize(
    ("label", "names", "length_ns"),
    [("decode", {"load"}, 6e6), ("train.py:21 in load", {"augment"}, 3e6)],
)
def test_a_frame_lights_the_gaps_that_have_its_time(opened, label, names, length_ns):
    trace = loop(step)
    steps = gpuwhy.explain(trace, "host").instances
    tab = opened(trace)
    frame(tab, label).click()
    expect(tab.locator("#matches")).to_contain_text(f"{label}: {steps} found")
    lit = tab.evaluate(LIT_GAPS)
    assert {name for _, _, name in lit} == names
    assert sum(end - start for start, end, _ in lit) == pytest.approx(steps * length_ns, rel=0.1)
    expect(frame(tab, label)).to_be_focused()
    tab.keyboard.press("Escape")
    expect(tab.locator("#matches")).to_be_empty()


def test_a_second_pick_goes_to_a_frames_gaps_and_enter_steps_through_them(opened):
    def shows(gap):
        is_shown = """([start, end]) => {
          const { measured, view } = viewer;
          return measured?.[0] === start && measured[1] === end && view.from <= start && end <= view.to;
        }"""
        tab.wait_for_function(is_shown, arg=gap[:2])

    tab = opened(loop(step))
    frame(tab, "augment").click()
    expect(tab.locator("#matches")).to_contain_text("augment")
    lit = tab.evaluate(LIT_GAPS)
    tab.keyboard.press("Enter")
    shows(lit[0])
    expect(tab.locator("#timeline")).to_be_focused()
    for key, gap in [("Enter", lit[1]), ("Shift+Enter", lit[0]), ("Shift+Enter", lit[-1])]:
        tab.keyboard.press(key)
        shows(gap)
    tab.wait_for_function("() => location.hash.includes('pick=flame-')")
