import pytest
from asking import path
from written import OTHER_FREE, Written


@pytest.mark.parametrize(("response", "critical_kernels"), [(900, 5010), (1100, 10)])
def test_a_thread_joined_another_only_if_it_resumed_soon_after(response, critical_kernels):
    w = Written()
    w.kernel("main", (0, 10), (12, 22))
    w.kernel("worker", (5, 15), (17, 5017), OTHER_FREE, thread=2)
    w.call("cudaStreamSynchronize", (20, 5020), thread=2, stream=OTHER_FREE)
    resumes = 5020 + response
    w.kernel("main", resumes, (resumes + 7, resumes + 17))
    assert path(w.trace())["kernel"] == critical_kernels


@pytest.mark.parametrize(("overlaps", "waits_for_the_worker"), [(1, True), (3, False)])
def test_threads_that_overlap_in_more_than_a_few_turns_hand_nothing_off(overlaps, waits_for_the_worker):
    w = Written()
    for turn in range(20):
        start = 1000 * turn
        w.kernel("main", start, (start + 7, start + 8))
        w.kernel("worker", start + (3 if turn < overlaps else 20), (start + 27, start + 927), OTHER_FREE, thread=2)
        w.call("cudaStreamSynchronize", (start + 30, start + 930), thread=2, stream=OTHER_FREE)
    w.kernel("main", 22_000, (22_007, 22_008))  # This is too late for a join.
    assert (path(w.trace())["kernel"] > 15_000) == waits_for_the_worker
