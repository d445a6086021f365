from pathlib import Path

import pytest

import gpuwhy

LOG = """\
==41== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:  100.00%  100.00ms         1  100.00ms  100.00ms  100.00ms  compute(float*)
      API calls:  100.00%  {total:.3f}ms  {calls}  {each:.3f}ms  {each:.3f}ms  {each:.3f}ms  {function}
"""


def _beside_a_kernel_of_100_ms(function, total_ms, calls=1):
    Path("log").write_text(LOG.format(function=function, total=total_ms, calls=calls, each=total_ms / calls))
    (call,) = gpuwhy.report(gpuwhy.load("log")).api_calls
    return call


@pytest.mark.parametrize(("total_ms", "startup_ns"), [(15, 0), (25, 25_000_000)])
def test_one_very_long_call_is_start_up(total_ms, startup_ns):
    assert _beside_a_kernel_of_100_ms("cudaMalloc", total_ms).startup_ns == startup_ns


@pytest.mark.parametrize(("total_ms", "has_waited"), [(8, False), (12, True)])
def test_syncs_waited_only_if_they_took_more_than_a_call_costs(total_ms, has_waited):
    call = _beside_a_kernel_of_100_ms("cudaDeviceSynchronize", total_ms, calls=1000)
    assert (call.waiting_ns > 0) == has_waited


@pytest.mark.parametrize(("total_ms", "startup_ns"), [(140, 0), (160, 160_000_000)])
def test_a_sync_that_far_outlasts_all_the_work_is_start_up(total_ms, startup_ns):
    assert _beside_a_kernel_of_100_ms("cudaDeviceSynchronize", total_ms).startup_ns == startup_ns


@pytest.mark.parametrize(("total_ms", "waiting_ns"), [(108, 100_000_000), (115, None)])
def test_one_long_free_surely_waited_only_if_it_matches_the_work(total_ms, waiting_ns):
    assert _beside_a_kernel_of_100_ms("cudaFree", total_ms).waiting_ns == waiting_ns
