"""Jobs on either side of each threshold that names a straggler or its cause. Times are microseconds."""

from written import Written

import gpuwhy

ON_TIME = (0, 0)


def stragglers(delays):
    """Report on two ranks. For each step, `delays` says how late each rank's kernel makes it for a collective."""
    written = Written()
    start = 10
    for step in delays:
        end = start + 100 + max(step) + 50
        for rank, delay in enumerate(step):
            arrival = start + 100 + delay
            written.kernel("work", (start, start + 2), (start + 8, arrival - 1), process=rank + 1)
            written.kernel("ncclDevKernel_AllReduce", (start + 3, start + 5), (arrival, end), process=rank + 1)
            written.call("cudaDeviceSynchronize", (start + 6, end + 3), process=rank + 1)
        start = end + 5
    written.trace().save("job.gpuwhy")
    return [(straggler.rank, straggler.cause) for straggler in gpuwhy.report_job("job.gpuwhy").stragglers]


def test_one_delay_makes_a_straggler_only_if_it_is_nearly_all_the_waiting():
    assert stragglers([ON_TIME, (200, 0), (0, 5000)]) == [(1, "kernel")]
    assert stragglers([ON_TIME, (3000, 0), (0, 5000)]) == []


def test_a_rank_that_is_nearly_always_last_is_a_straggler_only_if_that_is_much_of_the_waiting():
    always_a_little_late = [(0, 200)] * 19
    assert stragglers([*always_a_little_late, (6000, 0)]) == [(1, "kernel")]
    assert stragglers([*always_a_little_late, (25_000, 0)]) == []


def test_being_last_a_little_more_often_is_chance():
    assert stragglers([(0, 200)] * 19 + [(2000, 0)]) == [(1, "kernel")]
    assert stragglers([(0, 200)] * 14 + [(200, 0)] * 6) == []


def test_a_cause_is_named_only_if_it_explains_a_good_part_of_the_delay():
    # The trace does not show what delays the first collective.
    assert stragglers([(0, 5000), (0, 3000)]) == [(1, "kernel")]
    assert stragglers([(0, 5000), (0, 500)]) == [(1, None)]
