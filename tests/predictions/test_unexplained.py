"""A saving comes out of explained time. Times are microseconds."""

import random

import pytest
from simulator import Simulation, random_program
from written import FREE, Written

import gpuwhy
from gpuwhy.findings.kinds import KINDS


class _Disturbed(Simulation):
    """Something that no trace shows, such as another program on the GPU, holds up some of the work."""

    def __init__(self, program, seed):
        self._rng = random.Random(f"disturbed {seed}")
        super().__init__(program, seed=seed)

    def _queue(self, *arguments, **traits):
        is_held = traits.get("name", "").startswith("k") and self._rng.random() < 0.2
        return super()._queue(*arguments, **traits, delay=self._rng.randrange(500, 5000) * is_held)


@pytest.mark.parametrize("seed", range(15))
def test_all_fixes_together_leave_the_unexplained_time(seed):
    trace = _Disturbed(random_program(seed), seed).trace
    unexplained_ns = gpuwhy.report(trace).critical_path["unexplained"]
    assert unexplained_ns > 0
    assert gpuwhy.whatif(trace, fix=list(KINDS)).predicted_ns >= unexplained_ns


def test_a_graph_does_not_save_the_time_that_a_kernel_was_held_up_by_something_unknown():
    w = Written()
    for number in range(10):
        w.kernel("k", 10 * number, (100_000 + 3 * number, 100_002 + 3 * number))
    result = gpuwhy.whatif(w.trace(), fix="launch-bound")
    assert result.baseline_ns - result.predicted_ns < 100_000


def test_taking_syncs_away_does_not_save_the_time_that_they_waited_for_something_unknown():
    w = Written()
    for start in range(0, 10_000, 2_000):
        w.kernel("k", start, (start + 7, start + 107))
        w.call("cudaStreamSynchronize", (start + 10, start + 1_990), stream=FREE)
    result = gpuwhy.whatif(w.trace(), fix="needless-sync")
    assert result.critical_path["unexplained"] + result.critical_path["api"] > 9_000_000
    assert not result.not_found


def test_taking_syncs_away_does_not_let_a_streams_unexplained_delays_overlap():
    w = Written()
    for start in range(0, 10_000, 2_000):
        w.kernel("k", start, (start + 1_800, start + 1_900))
        w.call("cudaStreamSynchronize", (start + 10, start + 1_903), stream=FREE)
    result = gpuwhy.whatif(w.trace(), fix="needless-sync")
    assert result.predicted_ns > 9_200_000
