"""Pairs of runs on either side of each threshold that chooses what is compared. Times are microseconds."""

import pytest
from written import Written
from written_sequences import traced, unique

import gpuwhy


def marked(idle_ranges):
    """Return a run whose range "work" holds every kernel, beside longer ranges that hold none."""
    written = Written()
    for start in (0, 10_000):
        written.range("work", (start, start + 200))
        written.kernel("kernel", start + 10, (start + 20, start + 120))
        written.call("cudaDeviceSynchronize", (start + 16, start + 123))
        for number in range(idle_ranges):
            written.range(f"idle {'x' * (number + 1)} range", (start + 1000, start + 9000))
    return written.trace()


@pytest.mark.parametrize(("idle_ranges", "chosen"), [(3, "work"), (8, None)])
def test_only_the_longest_ranges_are_tried(idle_ranges, chosen):
    assert gpuwhy.diff(marked(idle_ranges), marked(idle_ranges)).range == chosen


def compared(before, after):
    try:
        return gpuwhy.diff(traced(before), traced(after)).scope
    except gpuwhy.GpuwhyError:
        return None


@pytest.mark.parametrize(("replaced", "scope"), [(2, "steps"), (4, None)])
def test_loops_of_different_lengths_must_have_mostly_the_same_kernels(replaced, scope):
    kernels = unique("k", 10)
    assert compared(kernels * 5, [*unique("new", replaced), *kernels[replaced:]] * 9) == scope


@pytest.mark.parametrize(("before", "scope"), [(4, None), (20, "steps")])
def test_loops_of_other_kernels_must_have_about_as_many_turns(before, scope):
    assert compared("ab" * before, "xyz" * (before + 1)) == scope


@pytest.mark.parametrize(("prefills", "scope"), [(2, "steps"), (5, None)])
def test_steps_of_several_kinds_must_be_about_the_same_mix(prefills, scope):
    def served(prefills):
        return [("step[EXTEND bs=1]" if number < prefills else "step[DECODE bs=1]", "ab") for number in range(30)]

    assert compared(served(1), served(prefills)) == scope


@pytest.mark.parametrize(("between", "scope"), [(50, "range"), (500, "steps")])
def test_a_range_with_gaps_between_its_passes_yields_to_the_steps(between, scope):
    words = [between, ("forward", [8000, "a", "b", "sync"])] * 8
    assert compared(words, words) == scope
