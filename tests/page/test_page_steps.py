"""The strip of step times."""

from playwright.sync_api import expect
from written_loops import Host

import gpuwhy
from gpuwhy.support.units import duration


def steps(count, pauses):
    """Each step runs a kernel of 100 µs and waits for it, after the host code that `pauses` gives for its number."""
    host = Host()
    for number in range(count):
        start = host.now
        host.work(pauses.get(number, 10))
        host.launch(100)
        host.sync_stream()
        host.written.range(f"step {number}", (start, host.now))
    return host.written.trace()


def framed(tab, start_ns, ns):
    """Wait until the timeline shows this time and little else."""
    shows = """([start, ns]) => {
      const { from, to } = viewer.view;
      return from <= start && start + ns <= to && to - from < 1.2 * ns;
    }"""
    tab.wait_for_function(shows, arg=[start_ns, ns])


def point_at(tab, bar):
    tab.locator("#steps").scroll_into_view_if_needed()
    box = bar.evaluate("(bar) => bar.getBoundingClientRect().toJSON()")
    tab.mouse.move(box["x"] + box["width"] / 2, box["bottom"] - 1)


def test_a_slow_step_is_marked_explained_and_framed_as_the_report_has_it(opened):
    trace = steps(20, {0: 5000, 1: 900, 12: 2000})
    (slow,) = gpuwhy.report(trace).scope.steady_state.slow.slowest
    tab = opened(trace)
    expect(tab.locator("#steps .legend > span")).to_have_text(["2 warm-up steps", "17 usual steps", "1 slow step"])
    expect(tab.locator("#steps polygon.cold")).to_have_count(2)
    expect(tab.locator("#steps input")).to_be_hidden()
    point_at(tab, tab.locator("#steps polygon.slow"))
    sentence = f"Step 12 takes {duration(slow.ns)}, where a usual one takes {duration(slow.ns - 1_990_000)}."
    expect(tab.locator("#tooltip")).to_have_text(f"{sentence} It has 1.99 ms more of host code.")
    tab.mouse.down()
    tab.mouse.up()
    framed(tab, slow.start_ns, slow.ns)
    expect(tab.locator("#steps .chosen")).to_contain_text(sentence)


def test_three_steps_are_walked_by_keyboard(opened):
    tab = opened(steps(3, {0: 5000}))
    expect(tab.locator("#steps polygon")).to_have_count(3)
    tab.focus("#steps [role=slider]")
    for key, said in [("ArrowRight", "Step 1 "), ("ArrowRight", "Step 2 "), ("Home", "It is warm-up")]:
        tab.keyboard.press(key)
        expect(tab.locator("#steps .chosen")).to_contain_text(said)
    framed(tab, 0, gpuwhy.report(steps(3, {0: 5000})).scope.steady_state.outside.warm_up_ns)


def test_among_more_steps_than_pixels_no_slow_one_is_lost_and_each_can_be_reached(opened):
    trace = steps(3000, {0: 5000, 777: 300, 2501: 900})
    slowest = gpuwhy.report(trace).scope.steady_state.slow.slowest[0]
    tab = opened(trace)
    expect(tab.locator("#steps polygon.slow")).to_have_count(2)
    expect(tab.locator("#steps polygon.cold")).to_have_count(1)
    assert tab.locator("#steps polygon").count() < 400
    chosen = tab.locator("#steps .chosen")
    tab.focus("#steps [role=slider]")
    for key, number in [("PageDown", 777), ("PageDown", 2501), ("ArrowLeft", 2500), ("PageUp", 777)]:
        tab.keyboard.press(key)
        expect(chosen).to_contain_text(f"Step {number} ")
    tab.fill("#steps input", "2501")
    tab.keyboard.press("Enter")
    framed(tab, slowest.start_ns, slowest.ns)


def test_under_a_range_the_strip_has_its_passes(opened):
    host, starts = Host(), []
    for length in (100, 5000, 300, 100):
        host.work(700)
        starts.append(host.now)
        host.launch(length)
        host.sync_stream()
        host.written.range("solve", (starts[-1], host.now))
    trace = host.written.trace()
    times = trace.ranges.duration.tolist()
    assert sum(times) == gpuwhy.report(trace, range="solve").wall_ns
    tab = opened(trace, "--range", "solve")
    expect(tab.locator("#steps h2")).to_contain_text("Passes")
    expect(tab.locator("#steps .legend > span")).to_have_text(["4 passes"])
    tab.focus("#steps [role=slider]")
    for place, ns in enumerate(times):
        tab.keyboard.press("ArrowRight")
        expect(tab.locator("#steps .chosen")).to_have_text(f"Pass {place + 1} takes {duration(ns)}.")
        framed(tab, int(trace.ranges.start[place]), ns)


def test_a_range_with_one_pass_has_no_strip(opened):
    tab = opened(steps(5, {}), "--range", "step 3")
    expect(tab.locator("#calls")).to_be_visible()
    expect(tab.locator("#steps")).to_have_count(0)
