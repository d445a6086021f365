"""Uploads and downloads that a change brings together slow each other. Times are microseconds."""

import pytest
from written import FREE_TRACING, OTHER_FREE, Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction


def _without_the_sync(download):
    """An upload of 10 ms is followed by a sync and a download. Without the sync, the two run side by side."""
    w = Written()
    w.copy("cudaMemcpyAsync", (0, 1), (3, 10_003), Direction.UPLOAD)
    w.call("cudaDeviceSynchronize", (2, 10_005))
    w.copy("cudaMemcpyAsync", (10_005, 10_006), (10_008, 10_008 + download), Direction.DOWNLOAD, stream=OTHER_FREE)
    result = gpuwhy.whatif(w.trace(calibration=FREE_TRACING | {"upload_slowdown": 0.2}), fix="needless-sync")
    return result.low_ns / 1000, result.predicted_ns / 1000, result.high_ns / 1000


@pytest.mark.parametrize(("download", "slowdown"), [(50, 0), (200, 40)])
def test_only_a_notable_download_slows_the_upload(download, slowdown):
    assert _without_the_sync(download)[1] == pytest.approx(10_003 + slowdown, abs=1)


def test_the_range_allows_for_links_that_suffer_much_less_or_somewhat_more():
    # The usual slowdown is 1,000 µs, and noise is 220 µs. In the slow scenario, an event takes the sync's place.
    assert _without_the_sync(5_000)[:2] == pytest.approx((10_303 - 220, 11_003), abs=1)
