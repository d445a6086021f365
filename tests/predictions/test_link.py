"""What a link's speed does to the copies that a trace has. Times are microseconds."""

import pytest
from written import Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction, Memory


def _copy_time(direction, memory, link_gbps, size=50_000_000, length=1002):
    w = Written()
    w.copy("cudaMemcpy", (0, length + 10), (5, length + 5), direction, memory, size)
    result = gpuwhy.whatif(w.trace(), link_gbps=link_gbps)
    assert result.baseline_ns == result.recorded_ns
    return result.predicted_ns / 1000 - 10


@pytest.mark.parametrize("direction", [Direction.UPLOAD, Direction.DOWNLOAD])
@pytest.mark.parametrize(("link_gbps", "length"), [(25, 2002), (50, 1002), (100, 502)])
def test_a_pinned_copy_runs_at_the_given_speed(direction, link_gbps, length):
    assert _copy_time(direction, Memory.PINNED, link_gbps) == length


@pytest.mark.parametrize(("link_gbps", "length"), [(5, 10_000), (25, 5_000), (100, 5_000)])
def test_a_pageable_copy_gains_nothing_from_a_faster_link_and_cannot_outrun_a_slower_one(link_gbps, length):
    assert _copy_time(Direction.UPLOAD, Memory.PAGEABLE, link_gbps, length=5_000) == length


def test_a_tiny_copy_keeps_its_time():
    assert _copy_time(Direction.DOWNLOAD, Memory.PINNED, 1, size=4, length=1.5) == pytest.approx(1.5, abs=0.005)


def test_half_the_speed_makes_a_recorded_pipeline_half_as_long_again(fixtures):
    """Its copies take half of the time at 53 GB/s."""
    result = gpuwhy.whatif(gpuwhy.load(fixtures / "pipeline.one_stream.sqlite.gz"), range="work", link_gbps=26.5)
    assert result.predicted_ns / result.baseline_ns == pytest.approx(1.5, abs=0.03)
    assert "pinned copies run at 26.5 GB/s each way" in result.assumptions[0]
