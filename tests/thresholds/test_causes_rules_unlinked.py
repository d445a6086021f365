import pytest
from asking import held_by
from written import BLOCKING, FREE, LEGACY, Written


@pytest.mark.parametrize(("unrelated", "hold"), [(3, ("default_stream", "cause")), (4, ("host", None))])
def test_a_cause_is_found_behind_a_little_unrelated_work_only(unrelated, hold):
    w = Written(stream_kinds={})
    w.kernel("cause", 0, (7, 100), LEGACY)
    w.kernel("late", 10, (110, 200), BLOCKING)
    for number in range(unrelated):
        w.kernel("unrelated", (98 + 2 * number, 99 + 2 * number), (101 + 2 * number, 102 + 2 * number), FREE)
    assert held_by(w.trace(), "late")[:2] == hold
