"""How much of Python's code after a pageable copy is put down to cold caches. Times are microseconds."""

import pytest
from written import Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction, Memory


def _gap_once_pinned(copy, gap, program="feed.py"):
    """Return what is left of the host code between a pageable upload and a long call that ends the program."""
    w = Written()
    w.copy("cudaMemcpy", (0, copy), (1, copy), Direction.UPLOAD, Memory.PAGEABLE, size=100_000)
    w.call("cudaGetDevice", (copy + gap, copy + gap + 1000))
    return gpuwhy.whatif(w.trace(program=program), fix="pageable-copy").predicted_ns / 1000 - 1001


@pytest.mark.parametrize(
    ("copy", "gap", "left"),
    [(3_000, 100, 20), (1_000, 500, 400), (50_000, 2_000, 1_650)],
    ids=["most of a short gap", "a share of the copy", "no more than empty caches cost"],
)
def test_pinning_also_warms_the_code_after_the_copy(copy, gap, left):
    assert _gap_once_pinned(copy, gap) == pytest.approx(left, abs=0.01)


def test_compiled_code_after_the_copy_keeps_its_time():
    assert _gap_once_pinned(3_000, 100, program="feed") == 100
