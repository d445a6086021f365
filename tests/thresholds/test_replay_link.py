"""Uploads and downloads that a change brings together slow each other. Times are microseconds."""

import pytest
from written import FREE_TRACING, OTHER_FREE, Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction


def _side_by_side(download, **calibration):
    """An upload of 10 ms is followed by a download that a slow host issues late. A faster host issues it at once."""
    w = Written()
    w.copy("cudaMemcpyAsync", (0, 1), (3, 10_003), Direction.UPLOAD)
    w.range("pause", (2, 10_004))
    w.copy("cudaMemcpyAsync", (10_005, 10_006), (10_008, 10_008 + download), Direction.DOWNLOAD, stream=OTHER_FREE)
    costs = {name: value for name, value in FREE_TRACING.items() if name != "upload_slowdown"}
    return gpuwhy.whatif(w.trace(calibration=costs | calibration), faster={"pause": 1e6})


def _times(result):
    return result.low_ns / 1000, result.predicted_ns / 1000, result.high_ns / 1000


@pytest.mark.parametrize(("download", "slowdown"), [(50, 0), (200, 100)])
def test_only_a_notable_download_slows_the_upload(download, slowdown):
    """The upload runs at half its speed while the download does."""
    assert _times(_side_by_side(download, upload_slowdown=1))[1] == pytest.approx(10_003 + slowdown, abs=2)


def test_copies_that_meet_throughout_take_their_whole_slowdown():
    result = _side_by_side(10_000, upload_slowdown=0.6, download_slowdown=0.6)
    assert result.predicted_ns == pytest.approx(16_000_000, rel=0.001)


def test_the_range_is_narrow_with_a_calibration():
    # The slowdown is 0.12, 0.2 or 0.28 for 5 ms, which costs 536, 833 or 1,094 µs. Noise is 217 µs.
    result = _side_by_side(5_000, upload_slowdown=0.2)
    assert _times(result) == pytest.approx((10_322, 10_836, 11_314), abs=25)
    assert not any("calibrate`" in assumption for assumption in result.assumptions)


def test_the_range_is_wide_without_a_calibration_and_the_result_says_why():
    # The slowdown is 0.06, 0.2 or 1 for 5 ms, which costs 283, 833 or 2,500 µs.
    result = _side_by_side(5_000)
    assert _times(result) == pytest.approx((10_069, 10_836, 12_720), abs=25)
    assert "`gpuwhy calibrate` measures it" in result.assumptions[0]
