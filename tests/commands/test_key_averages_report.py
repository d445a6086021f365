"""What the report and the other verbs say of PyTorch's `key_averages` tables."""

import json
from pathlib import Path

import pytest
from loaded_averages import MS, OLD, OLDEST, TIMED_BY_EVENTS, loaded, named, report, said
from written_averages import (
    KEY_AVERAGES_TEXT,
    ON_CPU,
    TRAINING,
    USUAL,
    annotation,
    operator,
    table,
    work,
)

import gpuwhy


def test_the_report_says_what_the_cpu_waited_for():
    result = report(KEY_AVERAGES_TEXT)
    assert result.conclusions[:3] == (
        "cudaStreamSynchronize's 50.0 ms is nearly all waiting: the kernels took 53.0 ms.",
        "cudaMemcpyAsync's 30.1 ms is nearly all its own copies, which the GPU's table counts too.",
        "The CPU waits for the GPU inside aten::item (50.4 ms, to read a value back) and aten::to (30.5 ms, to copy).",
    )
    assert "pageable memory have 36%" in said(result)


def test_the_report_says_what_is_counted_twice():
    assert report(KEY_AVERAGES_TEXT).counted_twice == (
        "The operators' 83.0 ms of self GPU time is that of their kernels and copies: aten::addmm and "
        "ampere_sgemm_128x64_tn are the same 50.0 ms.",
        "A total includes the rows called within: none of aten::linear's 50.0 ms on the GPU is its own.",
    )


@pytest.mark.parametrize("has_footer", [True, False])
def test_a_table_that_is_cut_says_how_much_is_missing(has_footer):
    kept = named("aten::addmm", "ampere_sgemm_128x64_tn", "cudaStreamSynchronize", "cudaMemcpyAsync")
    result = report(table(TRAINING, keep=kept, has_footer=has_footer))
    assert result.gpu_busy_ns == pytest.approx(83 * MS, rel=1e-4)
    assert result.table.missing_cpu_ns == pytest.approx(9.2 * MS, rel=1e-3)
    assert result.table.missing_gpu_ns == pytest.approx(33 * MS, rel=1e-3)
    assert (result.counts.kernels, result.counts.copies) == (20, None)
    (damage,) = result.quality
    assert (
        damage.kind == "missing-rows" and "(10%) of the CPU's time and 33.0 ms (40%) of the kernels" in damage.meaning
    )
    assert "ampere_sgemm_128x64_tn has 60% of the GPU time" in said(result)
    sync, copy = result.api_calls
    assert sync.verdict.endswith("nearly all waiting: the GPU's work took 83.0 ms.")
    assert (copy.waiting_ns, copy.transfer_ns) == (None, None)


def test_an_operator_whose_calls_are_cut_only_can_be_waiting():
    result = report(table(TRAINING, keep=named("aten::item", "aten::addmm")))
    assert "aten::item (50.4 ms, to read a value back) can be waiting" in said(result)
    assert result.gpu_busy_ns == 83 * MS and result.counts.kernels is None


def test_a_conversion_that_takes_its_own_time_is_no_wait():
    events = [operator("aten::copy_", 10, 9_000), operator("cudaLaunchKernel", 1, 10), work("kernel", 1, 5_000)]
    assert "aten::copy_" not in " ".join(report(table(events)).conclusions)


def test_a_cut_table_may_hide_whether_its_footer_counts_annotations():
    events = [annotation("Optimizer.step#Adam.step", 10, 5_000), *TRAINING]
    assert "Before PyTorch 2.5" in said(report(table(events, keep=lambda events: events[:4])))


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (operator("Activity Buffer Request", 2, 9_000, self_gpu=7_000), "7.00 ms of GPU time under Activity Buffer"),
        (operator("Activity Buffer Request", 2, 9_000), "The profiler's own work takes 9.00 ms"),
        (operator("Command Buffer Full", 9, 40_000), "Command Buffer Full's 40.0 ms is waiting"),
        (operator("Lazy Function Loading", 9, 40_000), "Loading kernels takes 40.0 ms"),
        (operator("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", 9, 40_000), "waits 40.0 ms for"),
        (operator("enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", 9, 40_000), "has no workers"),
    ],
)
def test_rows_that_are_no_work_are_named(row, expected):
    result = report(table([row, *TRAINING]))
    assert expected in said(result)
    assert (result.gpu_busy_ns, result.counts.kernels) == (83 * MS, 60)
    assert [damage.kind for damage in result.quality] == ["cut-name"]


@pytest.mark.parametrize("titles", [OLDEST, OLD, (*OLD, "Input Shapes"), USUAL])
def test_times_between_events_are_not_taken_for_the_gpus_work(titles):
    result = report(table(TIMED_BY_EVENTS, titles, align="<", gpu=15_900, has_footer=titles != OLDEST))
    assert (result.gpu_busy_ns, result.counts.kernels, result.quality) == (None, None, ())
    assert {row.name: row.gpu_total_ns for row in result.operators}["matmul"] == 8 * MS
    assert "between CUDA events" in said(result)
    assert ("The footer adds up nested operators" in said(result)) == ("CUDA total %" in titles)
    assert "item (7.00 ms, to read a value back) can be waiting" in said(result)


def test_a_total_above_the_whole_is_no_example():
    assert "aten::matmul" not in said(report(table([operator("aten::matmul", 1, 10, 20, 0, 600_000), *TRAINING])))


def test_a_table_of_the_cpu_alone_says_nothing_of_a_gpu():
    result = report(table(TIMED_BY_EVENTS, (*ON_CPU, "# of Calls")))
    assert (result.table.self_cpu_ns, result.gpu_busy_ns, result.conclusions) == (8 * MS, None, ())
    assert result.counted_twice == (
        "A total includes the rows called within: only 100.0 µs of matmul's 1.00 ms on the CPU is its own.",
    )


def test_explain_takes_an_operator_a_call_or_a_kernel():
    trace = loaded(KEY_AVERAGES_TEXT)
    item = gpuwhy.explain(trace, "item")
    assert (item.name, item.total_ns, item.own_ns, item.gpu_ns) == ("aten::item", 50_400_000, 100_000, 20_000)
    assert gpuwhy.explain(trace, "cudaStreamSynchronize").waiting_ns == 49_800_000
    assert gpuwhy.explain(trace, "sgemm").gpu_ns == 50 * MS
    assert gpuwhy.explain(trace, "vectorized_elementwise_kernel<4, at…").calls == 40


def test_whole_tables_are_compared_and_cut_ones_refused(cli):
    Path("before").write_text(KEY_AVERAGES_TEXT)
    Path("after").write_text(table([*TRAINING[:2], work("ampere_sgemm_128x64_tn", 20, 10_000), *TRAINING[3:]]))
    Path("cut").write_text(table(TRAINING, keep=lambda events: events[:3]))
    assert json.loads(cli("diff", "before", "after", "--json").stdout)["change_ns"] == -40 * MS
    refused = cli("diff", "before", "cut")
    assert refused.returncode == 2 and "row_limit=-1" in refused.stderr


def test_the_other_verbs_answer_or_refuse_in_one_line(cli):
    Path("table").write_text(KEY_AVERAGES_TEXT)
    assert "ampere_sgemm_128x64_tn" in cli("stats", "table").stdout
    assert cli("html", "table", "-o", "page.html").returncode == 0
    assert "counted twice" in Path("page.html").read_text("utf-8")
    assert cli("export", "table", "--format", "gpuwhy", "-o", "saved").returncode == 0
    assert cli("report", "saved", "--json").stdout == cli("report", "table", "--json").stdout
    for words in (["whatif", "table", "--fix", "readback"], ["kernels", "table"], ["overlap", "table"]):
        refused = cli(*words)
        assert refused.returncode == 2 and "needs a timeline" in refused.stderr
