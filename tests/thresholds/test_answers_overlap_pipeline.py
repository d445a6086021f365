import pytest
from written import Written

import gpuwhy
from gpuwhy.trace.tables.activities import Direction


def best_layout(upload, kernel, download=0):
    """Return the chunks and streams that are advised for work that ran in one stream. Times are microseconds."""
    written = Written()
    uploaded = 30 + upload
    computed = uploaded + 1 + kernel
    written.copy("cudaMemcpyAsync", (0, 5), (30, uploaded), Direction.UPLOAD)
    written.kernel("compute", 10, (uploaded + 1, computed))
    if download:
        written.copy("cudaMemcpyAsync", (20, 25), (computed + 1, computed + 1 + download), Direction.DOWNLOAD)
    best = gpuwhy.overlap(written.trace()).sweep.best
    return best.chunks, best.streams


@pytest.mark.parametrize(("upload", "layout"), [(1_500, (1, 1)), (3_000, (2, 2))])
def test_work_is_split_only_for_a_gain_that_counts(upload, layout):
    assert best_layout(upload, kernel=100_000) == layout


@pytest.mark.parametrize(("download", "streams"), [(0, 2), (1_000_000, 3)])
def test_long_stages_of_equal_length_get_a_stream_each(download, streams):
    assert best_layout(1_000_000, 1_000_000, download)[1] == streams


@pytest.mark.parametrize(("length", "chunks"), [(100, 8), (1_000_000, 64)])
def test_longer_work_is_split_into_more_chunks(length, chunks):
    assert best_layout(length, length, length)[0] == chunks
