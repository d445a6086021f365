"""A window holds its part of a trace, reads no more than that, and its edges invent nothing."""

import gzip
import json
import random
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from samples import NVPROF_TEXT
from written import OTHER_FREE, Written, ns
from written_shapes import Loop, described, fully, layers

import gpuwhy
from gpuwhy.readers.io import table_blocks
from gpuwhy.readers.io.database import Database
from gpuwhy.readers.windows.fitting import chosen_window
from gpuwhy.readers.windows.in_memory import MemoryStore
from gpuwhy.support.units import duration
from gpuwhy.trace import saved
from gpuwhy.trace.tables.ranges import RangeKind

EXPORTS = ("fork_join.base", "host_func.callbacks", "small_model.eager", "blocking_copy.slow")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(table_blocks, "_MOST_ROWS", 1)
    monkeypatch.setattr(saved, "_GROUP_ROWS", 64)


def window_of(written, start, end):
    """Save a written trace, and open a window of it. Times are microseconds."""
    written.trace().save("app.gpuwhy")
    return gpuwhy.load("app.gpuwhy", window=(ns(start), ns(end)))


def names(trace, table):
    return trace.table(table)["name"].to_pylist()


def timeline(trace):
    return [trace.table(name).to_pydict() for name in ("calls", "activities", "ranges", "stalls")]


def deep_queue(kernels=400):
    """The host launches ten times as fast as the GPU runs, and then waits."""
    written = Written()
    for number in range(kernels):
        written.kernel("work", 100 * number, (10 + 1000 * number, 1009 + 1000 * number))
    written.call("cudaDeviceSynchronize", (100 * kernels, 1000 * kernels + 12))
    return written


def paged_export(fixtures, name):
    """Copy an export onto the smallest pages, so that its tables have many blocks."""
    Path("app.sqlite").write_bytes(gzip.decompress((fixtures / f"{name}.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect("app.sqlite")) as export:
        export.executescript("pragma journal_mode = delete; pragma page_size = 512; vacuum")
    return "app.sqlite"


def test_a_window_has_its_calls_their_later_work_and_what_was_queued_before():
    trace = window_of(deep_queue(), 20_000, 30_000)
    assert trace.calls.start.tolist() == [ns(100 * number) for number in range(200, 300)]
    assert trace.activities.start.tolist() == [ns(10 + 1000 * number) for number in range(19, 300)]
    report = gpuwhy.report(trace)
    assert (report.quality, report.wall_ns, report.limit.name) == ((), ns(300_009 - 20_000), "work")


def test_a_window_within_one_sync_has_the_work_that_the_sync_waits_for():
    report = gpuwhy.report(window_of(deep_queue(), 100_500, 101_500))
    (sync,) = report.api_calls
    assert (report.quality, report.counts.kernels, sync.overhead_ns) == ((), 300, ns(3))
    assert report.wall_ns == ns(400_012 - 100_500)
    assert report.gpu_busy_ns > 0.99 * report.wall_ns


def test_a_sync_whose_work_ended_just_before_the_window_still_waited():
    written = Written()
    written.kernel("long", 0, (10, 5000))
    written.call("cudaDeviceSynchronize", (10, 5003))
    written.kernel("next", 5010, (5020, 5030))
    sync = gpuwhy.report(window_of(written, 5001, 6000)).api_calls[0]
    assert (sync.name, sync.overhead_ns) == ("cudaDeviceSynchronize", ns(3))


def test_a_call_nested_in_one_that_crosses_the_end_brings_its_kernel():
    written = Written()
    written.call("cudaLaunchKernel", (0, 20))
    written.activity(written.call("cuLaunchKernel", (12, 18)), (25, 30), "inner")
    assert names(window_of(written, 0, 10), "activities") == ["inner"]


def test_a_lost_launch_is_still_damage_in_a_window():
    written = deep_queue(40)
    written.kernel("other", 2050, (2060, 2070), stream=OTHER_FREE)
    written.activity(9999, (2100, 2110), "lost", stream=OTHER_FREE)
    (damage,) = gpuwhy.report(window_of(written, 2000, 3000)).quality
    assert (damage.kind, damage.count) == ("activity-without-launch", 1)


def test_only_a_file_without_calls_is_said_to_have_none():
    def damage(written):
        written.activity(1, (0, 100), "first")
        written.activity(2, (100, 200), "second")
        return [one.kind for one in gpuwhy.report(window_of(written, 50, 150)).quality]

    with_calls = Written()
    with_calls.call("cudaGetDevice", (0, 1), correlation=7)
    assert (damage(with_calls), damage(Written())) == ([], ["no-api-calls"])


def test_a_slow_first_launch_is_a_cold_start_only_before_any_work():
    written = Written()
    for number in range(20):
        start = 3000 * number
        length = 2000 if number in (0, 10) else 5
        written.kernel("work", (start, start + length), (start + length + 2, start + length + 50))

    def is_cold(start):
        return "cold-start" in [finding.kind for finding in gpuwhy.report(window_of(written, start, 60_000)).findings]

    assert (is_cold(0), is_cold(29_000)) == (True, False)


def test_a_step_pass_or_operator_that_is_cut_is_no_instance_and_an_enclosing_range_is_clipped():
    written = Written()
    written.range("training", (0, 1000))
    for number in range(10):
        start = 100 * number
        written.range(f"step {number}", (start, start + 99))
        written.range("forward", (start + 1, start + 98))
        written.range("aten::mm", (start + 2, start + 97), kind=RangeKind.OPERATOR)
        written.kernel("work", start + 60, (start + 70, start + 90))
    trace = window_of(written, 250, 680)
    whole_steps = [name for number in (3, 4, 5) for name in (f"step {number}", "forward", "aten::mm")]
    assert names(trace, "ranges") == [
        "training",
        "step 2 (part)",
        "forward (part)",
        *whole_steps,
        "step 6 (part)",
        "forward (part)",
    ]
    assert (trace.ranges.start[0], trace.ranges.end[0]) == (ns(250), ns(680))
    assert gpuwhy.report(trace, range="forward").scope.instances == gpuwhy.report(trace).scope.steady_state.steps == 3


@pytest.mark.parametrize("is_late", [False, True])
def test_a_window_gets_its_operators_from_a_shaped_step_outside_it(is_late):
    loop = Loop().step(layers(3), is_shaped=not is_late).step(layers(3))
    start = loop.now - 10
    end = loop.step(layers(3)).now - 10
    loop.step(layers(3)).step(layers(3), is_shaped=is_late)
    assert described(window_of(loop, start + 1.5, end)) == fully(layers(3))


def test_a_pool_that_was_freed_before_the_window_is_still_seen_to_give_memory_back():
    written = Written()
    for start in range(0, 10_000, 1000):
        written.call("cudaMallocAsync", (start, start + 140))
        written.kernel("work", start + 145, (start + 155, start + 800))
        written.call("cudaFreeAsync", (start + 152, start + 154))
        written.call("cudaStreamSynchronize", (start + 160, start + 990))
    assert gpuwhy.report(window_of(written, 1500, 9000)).findings[0].kind == "allocation"


@pytest.mark.parametrize("name", EXPORTS)
def test_every_way_of_reading_a_window_gives_the_same_records_and_no_damage(fixtures, name):
    whole = gpuwhy.load(paged_export(fixtures, name))
    whole.save("app.gpuwhy")
    starts = whole.activities.start.tolist()
    generator = random.Random(0)
    for _ in range(3):
        start, end = sorted(generator.sample(starts, 2))
        expected = chosen_window(MemoryStore(whole), start, end)
        for file in ("app.sqlite", "app.gpuwhy"):
            trace = gpuwhy.load(file, window=(start, end))
            assert (timeline(trace), trace.origin) == (timeline(expected), expected.origin)
        assert gpuwhy.report(expected).quality == ()


def test_a_file_without_statistics_has_the_same_windows(fixtures):
    file = fixtures / "stencil.cupy.gpuwhy"
    whole = gpuwhy.load(file)
    start, end = whole.calls.start[[1000, 2000]].tolist()
    assert timeline(gpuwhy.load(file, window=(start, end))) == timeline(chosen_window(MemoryStore(whole), start, end))


def test_a_window_of_a_saved_file_reads_only_its_row_groups_and_checks_those():
    written = Written()
    for start in range(0, 1_000_000, 1000):
        written.kernel("work", start, (start + 10, start + 20 + start % 977))
    written.trace().save("app.gpuwhy")
    content = bytearray(Path("app.gpuwhy").read_bytes())
    first_page = zipfile.ZipFile("app.gpuwhy").getinfo("activities.parquet").header_offset + 72
    content[first_page : first_page + 400] = bytes(400)
    Path("app.gpuwhy").write_bytes(content)
    assert len(gpuwhy.load("app.gpuwhy", window=(ns(900_000), ns(910_000))).activities) == 10
    with pytest.raises(gpuwhy.GpuwhyError, match="damaged"):
        gpuwhy.load("app.gpuwhy", window=(0, ns(10_000)))


def test_the_blocks_of_a_table_have_each_row_once_by_page_and_by_query(fixtures):
    table = "CUPTI_ACTIVITY_KIND_RUNTIME"
    with closing(Database(Path(paged_export(fixtures, "small_model.eager")))) as database:
        blocks = database.blocks(table)
        assert len(blocks) > 5
        for parts in (blocks, [block._replace(page=0) for block in blocks]):
            read = [database.integers(table, "start", None if one.page else one.condition, one) for one in parts]
            assert [start for rows in read for start in rows["start"]] == list(
                database.integers(table, "start")["start"]
            )


def test_a_range_that_was_never_closed_reaches_into_a_later_window(fixtures):
    with closing(sqlite3.connect(paged_export(fixtures, "small_model.eager"))) as export, export:
        export.execute("update NVTX_EVENTS set end = null, text = 'all' where rowid = 1")
    end = int(gpuwhy.load("app.sqlite").calls.end.max())
    assert "all" in names(gpuwhy.load("app.sqlite", window=(end - 20_000_000, end)), "ranges")


@pytest.mark.parametrize("file", ["app.sqlite", "app.gpuwhy"])
def test_a_window_of_a_damaged_file_opens_or_is_refused(fixtures, file):
    whole = gpuwhy.load(paged_export(fixtures, "fork_join.base"))
    whole.save("app.gpuwhy")
    sound = Path(file).read_bytes()
    generator = random.Random(1)
    for _ in range(40):
        content = bytearray(sound)
        for _ in range(generator.choice([1, 10, 100])):
            content[generator.randrange(100, len(content))] = generator.randrange(256)
        Path(file).write_bytes(content)
        try:
            gpuwhy.load(file, window=tuple(whole.activities.start[[10, -10]].tolist()))
        except gpuwhy.GpuwhyError as error:
            assert "\n" not in str(error)


def test_results_say_that_they_are_of_a_window_also_once_it_is_saved():
    window_of(deep_queue(), 20_000, 30_500).save("part.gpuwhy")
    trace = gpuwhy.load("part.gpuwhy")
    asked = (gpuwhy.report, gpuwhy.list_kernels, gpuwhy.overlap, lambda trace: gpuwhy.explain(trace, "work"))
    for result in (*(ask(trace) for ask in asked), gpuwhy.whatif(trace, faster={"work": 2}), gpuwhy.diff(trace, trace)):
        window = {"start_ns": 20_000_000, "end_ns": 30_500_000, "trace_ns": 400_012_000, "is_automatic": False}
        assert json.loads(result.to_json())["window"] == window
        assert "This is only the window 20ms:30.5ms of a trace that ends at 400.0 ms." in str(result)


@pytest.mark.parametrize("name", ["train", "malloc_launch"])
def test_a_window_around_everything_gives_the_trace_no_second_length(name):
    file = Path(__file__).parents[2] / "examples" / f"{name}.gpuwhy"
    whole, windowed = (gpuwhy.report(gpuwhy.load(file, window=window)) for window in (None, (0, 100 * 10**9)))
    assert windowed.wall_ns == whole.wall_ns
    assert duration(windowed.window.trace_ns) != duration(whole.wall_ns)
    assert "The window 0s:100s holds the whole trace." in str(windowed)
    assert duration(windowed.window.trace_ns) not in str(windowed)


def test_an_empty_window_gives_the_extent_of_the_trace():
    with pytest.raises(gpuwhy.GpuwhyError, match=r"in the window 1s:2s\. They lie between 0 ns and \d"):
        window_of(deep_queue(), 1e6, 2e6)


def test_a_log_of_totals_has_no_window():
    Path("app.log").write_text(NVPROF_TEXT)
    with pytest.raises(gpuwhy.GpuwhyError, match="has no timeline"):
        gpuwhy.load("app.log", window=(0, 10))


@pytest.mark.parametrize("window", [(5, 5), (-1, 5), "1s:2s", (1,), (0, float("nan")), (0, None)])
def test_what_is_no_window_is_refused(fixtures, window):
    with pytest.raises(gpuwhy.GpuwhyError, match="A window"):
        gpuwhy.load(fixtures / "stencil.cupy.gpuwhy", window=window)
