"""Every table that gpuwhy writes, and the JSON of `nsys stats`, opens with the right totals or is refused by name."""

import io
import json
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.analysis import Analysis
from gpuwhy.answers.stats import REPORTS, stats
from gpuwhy.output.exports.table_text import WRITERS

FIXTURES = Path(__file__).parents[1] / "fixtures"
FILES = ["blocking_copy.slow.sqlite.gz", "fork_join.base.sqlite.gz", "feed.pageable.json.gz"]
GPU_WORK = ("kernel", "copy", "memset")
KINDS = {
    "cuda_api_sum": ("call",),
    "cuda_api_trace": ("call",),
    "cuda_gpu_sum": GPU_WORK,
    "cuda_gpu_trace": GPU_WORK,
    "cuda_gpu_kern_sum": ("kernel",),
    "cuda_kern_exec_sum": ("kernel",),
    "cuda_kern_exec_trace": ("kernel",),
    "cuda_gpu_mem_time_sum": ("copy", "memset"),
}
CALLS = [
    {"Time (%)": 75.0, "Total Time (ns)": 3000, "Num Calls": 2, "Avg (ns)": 1500.0, "Name": "cudaMemcpy"},
    {"Time (%)": 25.0, "Total Time (ns)": 1000, "Num Calls": 1, "Avg (ns)": 1000.0, "Name": "cudaLaunchKernel"},
]
KERNELS = [{"Time (%)": 100.0, "Total Time (us)": 1.234, "Instances": 1, "Name": "scale<float, 2>(float *)"}]


@cache
def original(file):
    return gpuwhy.load(FIXTURES / file)


def loaded(text):
    Path("table").write_text(text, encoding="utf-8")
    return gpuwhy.load("table")


def printed(file, report, form):
    text = io.StringIO()
    WRITERS[form](stats(Analysis(original(file)), report), text)
    return text.getvalue()


def totals(trace, kinds=("call", *GPU_WORK)):
    """Return the count and the time of each of these kinds of record."""
    sums = Counter()
    for row in trace.table("totals").to_pylist():
        sums.update({(row["kind"], "count"): row["count"], (row["kind"], "ns"): row["total"]})
    for row in [] if trace.is_summary else trace.table("calls").to_pylist() + trace.table("activities").to_pylist():
        kind = row.get("kind", "call")
        sums.update({(kind, "count"): 1, (kind, "ns"): row["end"] - row["start"]})
    return {key: value for key, value in sums.items() if key[0] in kinds}


def repeated_cut_names(text):
    names = Counter(cell for line in text.splitlines() for cell in line.split("  ") if cell.endswith("…"))
    return [name for name, count in names.items() if count > 1]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
@pytest.mark.parametrize("report", REPORTS)
def test_each_report_of_stats_opens_or_is_refused_by_its_name(report, form):
    if report not in KINDS:
        with pytest.raises(gpuwhy.GpuwhyError, match=f"has only {report}, .* Open the trace itself"):
            loaded(printed(FILES[0], report, form))
        return
    for file in (file for file in FILES if totals(original(file), KINDS[report])):
        text = printed(file, report, form)
        trace = loaded(text)
        rounding = 1e-4 if report == "cuda_kern_exec_sum" else 0  # It has averages, and no totals.
        assert totals(trace) == pytest.approx(totals(original(file), KINDS[report]), rel=rounding, abs=0), file
        cut = repeated_cut_names(text)
        assert trace.damage == ({"cut-name": len(cut)} if cut else {})
        assert gpuwhy.report(trace).counts


@pytest.mark.parametrize("form", ["table", "csv"])
@pytest.mark.parametrize("reports", [[], ["-r", ",".join(REPORTS)], ["-r", ",".join(reversed(REPORTS))]])
def test_several_reports_count_their_work_once(cli, form, reports):
    trace = loaded(cli("stats", FIXTURES / FILES[0], "-f", form, *reports).stdout)
    assert (totals(trace), trace.damage) == (pytest.approx(totals(original(FILES[0])), rel=1e-6), {})


@pytest.mark.parametrize("form", [[], ["--csv"], ["-u", "us"], ["-u", "col"], ["--csv", "-u", "ms"]])
@pytest.mark.parametrize(
    ("flags", "kinds"),
    [
        ([], ("call", *GPU_WORK)),
        (["--dependency-analysis"], ("call", *GPU_WORK)),
        (["--print-gpu-summary"], GPU_WORK),
        (["--print-api-summary"], ("call",)),
        (["--print-gpu-trace"], GPU_WORK),
        (["--print-api-trace"], ("call",)),
        (["--print-gpu-trace", "--print-api-trace"], ("call", *GPU_WORK)),
    ],
)
def test_each_table_of_nvprof_opens(cli, form, flags, kinds):
    trace = loaded(cli("nvprof", "-i", FIXTURES / FILES[1], *flags, *form).stderr)
    assert (totals(trace), trace.damage) == (pytest.approx(totals(original(FILES[1]), kinds), rel=1e-3), {})


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("heading", ["", "Processing [run.sqlite] with [cuda_api_sum.py]...\n"])
def test_the_json_of_nsys_opens_with_several_reports(indent, heading):
    trace = loaded("".join(f"{heading}{json.dumps(rows, indent=indent)}\n" for rows in (CALLS, [], KERNELS)))
    expected = {("call", "count"): 3, ("call", "ns"): 4000, ("kernel", "count"): 1, ("kernel", "ns"): 1234}
    assert (totals(trace), trace.damage) == (expected, {})


@pytest.mark.parametrize(
    ("old", "new"), [('"cudaLaunchKernel"}]', ""), ("25.0", "25.."), ('"cudaLaunchKernel"', "null")]
)
def test_a_broken_row_of_json_is_counted(old, new):
    trace = loaded(json.dumps(CALLS).replace(old, new))
    assert (totals(trace), trace.damage) == ({("call", "count"): 2, ("call", "ns"): 3000}, {"unreadable-record": 1})


def test_a_decimal_comma_in_the_share_of_json_keeps_its_row():
    assert totals(loaded(json.dumps(CALLS).replace("25.0", "25,0"))) == totals(loaded(json.dumps(CALLS)))
