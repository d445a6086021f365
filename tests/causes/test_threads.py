import pytest
from asking import path
from written import FREE, OTHER_FREE, Written

import gpuwhy
from gpuwhy.platforms.roles import NOT_READY


def _with_autograd_thread():
    w = Written()
    for start in (0, 1000):
        w.kernel("forward", start, (start + 7, start + 20))
        w.kernel("backward", start + 30, (start + 37, start + 837), thread=2)
        w.call("cudaStreamSynchronize", (start + 40, start + 840), thread=2, stream=FREE)
        w.kernel("update", start + 850, (start + 857, start + 867))
    return w


def test_a_sleeping_thread_resumes_from_the_one_that_worked():
    trace = _with_autograd_thread().trace()
    assert path(trace)["kernel"] == 1610
    assert gpuwhy.whatif(trace, faster={"backward": 2}).predicted_ns == (1867 - 800) * 1000


def test_a_thread_that_only_polls_hands_nothing_off_and_holds_nothing_up():
    w = _with_autograd_thread()
    for start in range(45, 1860, 100):
        w.call("cudaEventQuery", (start, start + 1), thread=3, result=NOT_READY)
    assert path(w.trace())["kernel"] == 1610
    assert gpuwhy.whatif(w.trace(), faster={"backward": 2}).predicted_ns == (1867 - 800) * 1000


def test_threads_that_run_side_by_side_keep_their_own_host_code():
    w = Written()
    for start in (0, 1000, 2000):
        w.kernel("slow_host", start, (start + 7, start + 17))
    for start in range(2, 1900, 100):
        w.kernel("quick", start, (start + 7, start + 57), OTHER_FREE, thread=2)
        w.call("cudaStreamSynchronize", (start + 5, start + 60), thread=2, stream=OTHER_FREE)
    w.call("cudaStreamSynchronize", (2006, 2020), stream=FREE)
    w.kernel("quick", 2002, (2009, 2012), OTHER_FREE, thread=2)
    assert gpuwhy.whatif(w.trace(), faster={"quick": 10}).predicted_ns == pytest.approx(2_020_000)


def test_a_thread_that_ends_is_joined():
    w = Written()
    w.kernel("main", (0, 10), (12, 22))
    w.kernel("worker", (5, 15), (17, 1017), OTHER_FREE, thread=2)
    w.call("cudaStreamSynchronize", (20, 1020), thread=2, stream=OTHER_FREE)
    w.kernel("main", 1050, (1057, 1067))
    assert path(w.trace())["kernel"] == 1010
