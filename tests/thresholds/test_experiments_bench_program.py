"""Which kernels a program's benchmark warns about."""

import numpy as np
import pytest

from gpuwhy.experiments.bench.program import RunTimes, benchmark_of


@pytest.mark.parametrize(("gpu_busy_ns", "kinds"), [(9_000_000, ["two-modes"]), (45_000_000, [])])
def test_only_a_kernel_with_a_fair_part_of_the_time_gets_a_warning(gpu_busy_ns, kinds):
    unsteady = np.resize([10_000, 20_000], 60)  # These add up to 0.9 ms.
    benchmark = benchmark_of("app", [RunTimes(gpu_busy_ns, {"unsteady": unsteady}, ranges={})])
    assert [warning.kind for warning in benchmark.warnings] == kinds
