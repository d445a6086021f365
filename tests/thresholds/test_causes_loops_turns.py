"""Where a turn begins, and whether the last one is whole."""

import numpy as np
import pytest
from written_sequences import found, steps, traced, unique


def first_kernel(words):
    trace = traced(words)
    call = np.searchsorted(trace.calls.start, found(trace).step.bounds[1])
    return trace.strings[trace.activities.name[trace.activities.correlation == trace.calls.correlation[call]][0]]


@pytest.mark.parametrize(("pause", "first"), [(200, "a"), (600, "c")])
def test_a_turn_begins_after_a_sync_unless_the_host_pauses_far_longer_elsewhere(pause, first):
    """The trace begins and ends within a turn. Other pauses are 100 or a little more."""
    assert first_kernel(["d", "sync", *[20, "a", "b", pause, "c", "d", "sync"] * 6, "a"]) == first


@pytest.mark.parametrize(("changed", "count"), [(1, 5), (4, 4)])
def test_what_follows_the_last_anchor_must_be_a_whole_turn(changed, count):
    turn = unique("k", 20)
    last = [*turn[: 19 - changed], *unique("tidy", changed), turn[-1]]
    assert steps([word for one in [*[turn] * 4, last] for word in (5_000, *one)]) == count
