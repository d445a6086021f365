import pytest
from asking import held_by
from written import FREE, OTHER_FREE, Written

from gpuwhy.trace.tables.activities import Direction


@pytest.mark.parametrize(("pause", "cause"), [(12, "copy_engine"), (18, "host")])
def test_a_copy_waited_for_the_engine_only_if_it_took_over_promptly(pause, cause):
    w = Written()
    w.copy("cudaMemcpyAsync", (0, 5), (7, 100), Direction.UPLOAD, stream=FREE)
    second = w.copy("cudaMemcpyAsync", (10, 15), (100 + pause, 200), Direction.UPLOAD, stream=OTHER_FREE)
    assert held_by(w.trace(), f"@{second}")[0] == cause
