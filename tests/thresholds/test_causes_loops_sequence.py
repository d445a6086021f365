"""Which thread's launches are searched for loops."""

import pytest
from written import OTHER_FREE, Written
from written_sequences import found


@pytest.mark.parametrize(("worker_launches", "thread"), [(36, 1), (44, 2)])
def test_the_longest_lived_thread_leads_unless_it_gives_hardly_any_work(worker_launches, thread):
    written = Written()
    for start in range(0, 4000, 1000):
        written.kernel("main", start, (start + 7, start + 8))
    for start in range(10, 10 + 20 * worker_launches, 20):
        written.kernel("worker", start, (start + 7, start + 8), OTHER_FREE, thread=2)
    assert found(written.trace()).step.thread == thread
