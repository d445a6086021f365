"""Pairs of runs on either side of each threshold that chooses what is compared. Times are microseconds."""

import pytest
from written import Written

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


def unmarked(step, steps, setup=()):
    written = Written()
    now = 0
    for kernels in [setup, *[step] * steps]:
        for name in kernels:
            written.kernel(name, now, (now + 8, now + 108))
            now += 110
        written.call("cudaDeviceSynchronize", (now, now + 2))
        now += 5
    return written.trace()


@pytest.mark.parametrize(("idle_ranges", "chosen"), [(3, "work"), (8, None)])
def test_only_the_longest_ranges_are_tried(idle_ranges, chosen):
    assert gpuwhy.diff(marked(idle_ranges), marked(idle_ranges)).range == chosen


def test_steps_with_other_kernels_are_compared_only_if_there_are_as_many():
    before = unmarked(["a", "b"], steps=10)
    assert gpuwhy.diff(before, unmarked(["a", "b", "c"], steps=10, setup=["fill"])).scope == "steps"
    assert gpuwhy.diff(before, unmarked(["a", "b", "c"], steps=13)).scope == "trace"
