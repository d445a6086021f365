"""Which durations a benchmark takes for the steps of the GPU's timer."""

import numpy as np
import pytest

from gpuwhy.experiments.bench.results import cautions_about


@pytest.mark.parametrize(("slower_ns", "kinds"), [(576, []), (704, ["two-modes"])])
def test_a_tiny_kernel_that_spreads_over_steps_of_the_timer_has_one_mode(slower_ns, kinds):
    assert [caution.kind for caution in cautions_about(np.resize([512, slower_ns], 60))] == kinds
