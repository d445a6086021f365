import pytest
from gpuwhy.causes.steps import steady_state
from written import OTHER_FREE, Written

from gpuwhy.causes.build import build_graph


def _steps(w):
    scope = steady_state(build_graph(w.trace()))
    return None if scope is None else len(scope)


def _launched(names, pauses=None, long=""):
    """Launch a kernel every 100, with more host code before the places in `pauses`. Those named in `long` take 90."""
    w = Written()
    start = 0
    for place, name in enumerate(names):
        start += (pauses or {}).get(place, 0)
        w.kernel(name, start, (start + 7, start + 7 + (90 if name in long else 1)))
        start += 100
    return w


def _unique(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


@pytest.mark.parametrize(("repeats", "steps"), [(2, None), (3, 3)])
def test_twice_is_no_loop(repeats, steps):
    assert _steps(_launched("abc" * repeats)) == steps


@pytest.mark.parametrize(("repeats", "steps"), [(5, None), (8, 8)])
def test_a_loop_that_holds_little_of_the_work_is_no_step(repeats, steps):
    assert _steps(_launched([*_unique("before", 10), *"ab" * repeats, *_unique("after", 10)])) == steps


@pytest.mark.parametrize(("run_length", "steps"), [(10_000, 2), (14_000, None)])
def test_two_brief_steps_do_not_speak_for_a_program(run_length, steps):
    w = _launched("abc" * 3, pauses={1: 1000})
    w.call("cudaGetDevice", (run_length - 1, run_length))
    assert _steps(w) == steps


@pytest.mark.parametrize(("short_repeats", "steps"), [(19, 19), (17, 10)])
def test_the_shorter_step_wins_if_its_loop_covers_nearly_as_much(short_repeats, steps):
    assert _steps(_launched("ab" * short_repeats + "wxyz" * 10)) == steps


@pytest.mark.parametrize(("first_pause", "steps"), [(220, 6), (280, 5)])
def test_a_slow_first_step_is_warm_up(first_pause, steps):
    """A warm step takes 300. The first has no host code before its first launch, so it takes 205 and its pause."""
    assert _steps(_launched("abc" * 6, pauses={1: first_pause})) == steps


@pytest.mark.parametrize(("before", "steps"), [(0, None), (6, 3)])
def test_a_brief_loop_at_the_very_beginning_is_not_looked_at(before, steps):
    names = [*_unique("before", before), *"abc" * 3, *_unique("after", 31 - before)]
    assert _steps(_launched(names, long="abc")) == steps


@pytest.mark.parametrize(("worker_launches", "steps"), [(36, 4), (44, 44)])
def test_the_longest_lived_thread_leads_unless_it_gives_hardly_any_work(worker_launches, steps):
    w = Written()
    for start in range(0, 4000, 1000):
        w.kernel("main", start, (start + 7, start + 8))
    for start in range(10, 10 + 20 * worker_launches, 20):
        w.kernel("worker", start, (start + 7, start + 8), OTHER_FREE, thread=2)
    assert _steps(w) == steps


@pytest.mark.parametrize(("longest", "steps"), [(6, 4), (8, None)])
def test_steps_may_differ_but_not_too_much(longest, steps):
    names = [name for step, size in enumerate((3, longest, 3, 3)) for name in ["embed", *_unique(f"k{step}_", size)]]
    assert _steps(_launched([*names, "embed"])) == steps
