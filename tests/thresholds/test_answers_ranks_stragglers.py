"""Jobs on either side of each threshold that names a straggler or its cause. Times are microseconds."""

from written import Written

import gpuwhy

ON_TIME = (0, 0)


def job_with(delays):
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
    return gpuwhy.report_job("job.gpuwhy")


def stragglers(delays):
    return [(straggler.rank, straggler.cause) for straggler in job_with(delays).stragglers]


def straggler_cause(held_up, excess):
    """Return the cause for a rank whose second collective is `held_up` late, of which its kernel explains `excess`."""
    written = Written()
    for process, length, arrival in ((1, 100, 300), (2, 100 + excess, 300 + held_up)):
        written.kernel("ncclDevKernel_AllReduce", 10, (20, 199), process=process)
        written.kernel("work", 16, (200, 199 + length), process=process)
        written.kernel("ncclDevKernel_AllReduce", 22, (arrival, 350 + held_up), process=process)
    written.trace().save("job.gpuwhy")
    (straggler,) = gpuwhy.report_job("job.gpuwhy").stragglers
    return straggler.cause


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
    assert straggler_cause(held_up=5000, excess=4000) == "kernel"
    assert straggler_cause(held_up=5000, excess=500) is None


def test_a_rank_started_late_only_if_it_is_never_nearly_as_late_again():
    again, once = job_with([(0, 5000), (0, 3000), (0, 3000)]), job_with([(0, 5000), (0, 600), (0, 600)])
    assert ([one.held_up_ns for one in again.stragglers], again.late_starts) == ([11_000_000], ())
    assert [one.held_up_ns for one in once.stragglers + once.late_starts] == [1_200_000, 5_000_000]
