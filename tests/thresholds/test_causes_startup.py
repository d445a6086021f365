import pytest
from asking import path
from written import Written


def _startup(w):
    return path(w.trace()).get("startup", 0)


@pytest.mark.parametrize(("length", "startup"), [(9000, 0), (11_000, 11_000)])
def test_a_very_long_call_before_any_work_created_the_context(length, startup):
    w = Written()
    w.call("cudaMalloc", (0, length))
    w.kernel("work", length, (length + 7, length + 20))
    assert _startup(w) == startup


def _getters_after_a_kernel(*lengths):
    w = Written()
    w.kernel("work", 0, (7, 20))
    start = 100
    for length in lengths:
        w.call("cudaGetDeviceProperties", (start, start + length))
        start += length
    return w


@pytest.mark.parametrize(("length", "startup"), [(90_000, 0), (110_000, 110_000)])
def test_a_very_long_getter_started_a_library(length, startup):
    assert _startup(_getters_after_a_kernel(length)) == startup


@pytest.mark.parametrize(("usual", "startup"), [(2000, 0), (1200, 150_000)])
def test_a_getter_that_is_always_slow_started_no_library(usual, startup):
    assert _startup(_getters_after_a_kernel(150_000, usual, usual, usual)) == startup


@pytest.mark.parametrize(("count", "startup"), [(2, 300_000), (3, 0)])
def test_long_calls_alone_started_libraries_only_if_they_are_few(count, startup):
    assert _startup(_getters_after_a_kernel(*[150_000] * count)) == startup


def _launch_thrice(w, first_length):
    """Launch one kernel three times. The later launches take 10."""
    for start, length in ((100, first_length), (2000, 10), (2100, 10)):
        w.kernel("work", (start, start + length), (start + length + 2, start + length + 5))


@pytest.mark.parametrize(("first_length", "startup"), [(25, 50), (35, 50 + 25)])
def test_a_first_launch_is_cold_if_it_takes_several_times_the_later_ones(first_length, startup):
    w = Written()
    w.call("cuInit", (0, 50))
    _launch_thrice(w, first_length)
    assert _startup(w) == startup


@pytest.mark.parametrize(("first_length", "startup"), [(900, 0), (1100, 1090)])
def test_in_a_trace_that_begins_in_mid_run_only_a_very_slow_first_launch_is_cold(first_length, startup):
    w = Written()
    _launch_thrice(w, first_length)
    assert _startup(w) == startup
