"""How slow a pool's calls must be to have mapped or unmapped memory. Times are microseconds."""

import pytest
from written_loops import Host

import gpuwhy


def _pool_ns(function, mapping, unmapping):
    """Return the pool's time in a function's calls, of which two follow a release."""
    host = Host()
    for _ in range(3):
        host.call("cudaMallocAsync", mapping)
        host.launch(100)
        host.call("cudaFreeAsync", 1)
        host.call("cudaStreamSynchronize", 101 + 2.9 + unmapping)
    return gpuwhy.explain(host.finish(), function).pool_ns


@pytest.mark.parametrize(("mapping", "pool_ns"), [(15, 0), (31.5, 60_000)])
def test_a_slow_allocation_maps_memory_for_all_but_the_time_that_any_takes(mapping, pool_ns):
    assert _pool_ns("cudaMallocAsync", mapping, unmapping=100) == pool_ns


@pytest.mark.parametrize(("unmapping", "pool_ns"), [(15, 0), (30, 90_000)])
def test_a_slow_sync_before_a_mapping_gives_memory_back(unmapping, pool_ns):
    assert _pool_ns("cudaStreamSynchronize", 100, unmapping) == pool_ns


def test_a_slow_sync_after_which_the_pool_still_has_its_memory_gave_none_back():
    assert _pool_ns("cudaStreamSynchronize", mapping=2, unmapping=100) == 0
