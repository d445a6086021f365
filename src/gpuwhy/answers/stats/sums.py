"""Time and size by name."""

from typing import Any

import numpy as np

from gpuwhy.answers.records import Spread, labelled, spread
from gpuwhy.answers.result_table import ResultTable
from gpuwhy.answers.stats.naming import MEMORY_KINDS, activity_labels, call_labels, logged_operation, operation_name
from gpuwhy.causes.log_estimates import merged
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.totals import TotalKind, Totals

SPREAD = ("Avg", "Med", "Min", "Max", "StdDev")
Row = list[Any]


def spread_cells(times: Spread, group: int) -> Row:
    return [column[group].item() for column in (times.mean, times.median, times.least, times.most, times.deviation)]


def timed_rows(labels: list[str], rows: Array, durations: Array) -> list[Row]:
    """Total, count, spread and label."""
    group, names = labelled(labels, rows)
    times = spread(group, durations, len(names))
    return [[int(times.total[g]), int(times.count[g]), *spread_cells(times, g), name] for g, name in enumerate(names)]


def time_table(rows: list[Row], count_title: str, *label_titles: str) -> ResultTable:
    whole = sum(row[0] for row in rows)
    titles = ["Time (%)", "Total Time (ns)", count_title, *(f"{name} (ns)" for name in SPREAD), *label_titles]
    ordered = sorted(rows, key=lambda row: -row[0])
    return ResultTable(titles, [[100 * row[0] / max(whole, 1), *row] for row in ordered], dict.fromkeys(titles, 1))


def _logged_rows(trace: Trace, *kinds: TotalKind) -> list[Row]:
    """A log has no medians or deviations."""
    totals, rows = merged(trace[Totals].rows(np.isin(trace[Totals].kind, kinds))), []
    for row in range(len(totals)):
        total, count, name = int(totals.total[row]), int(totals.count[row]), trace.strings[totals.name[row]]
        ends = [None if end[row] == NULL else int(end[row]) for end in (totals.shortest, totals.longest)]
        label = operation_name(logged_operation(name)) if TotalKind.COPY in kinds else name
        rows.append([total, count, total / max(count, 1), None, *ends, None, label])
    return rows


def _activity_rows(trace: Trace, *kinds: ActivityKind) -> list[Row]:
    if trace.is_summary:
        return _logged_rows(trace, *(TotalKind[kind.name] for kind in kinds))
    activities = trace.activities.rows(np.isin(trace.activities.kind, kinds))
    return timed_rows(*activity_labels(trace, activities), activities.duration)


def calls(trace: Trace) -> ResultTable:
    if trace.is_summary:
        return time_table(_logged_rows(trace, TotalKind.CALL), "Num Calls", "Name")
    return time_table(timed_rows(*call_labels(trace, trace.calls), trace.calls.duration), "Num Calls", "Name")


def kernels(trace: Trace) -> ResultTable:
    return time_table(_activity_rows(trace, ActivityKind.KERNEL), "Instances", "Name")


def memory_times(trace: Trace) -> ResultTable:
    return time_table(_activity_rows(trace, *MEMORY_KINDS), "Count", "Operation")


def gpu_work(trace: Trace) -> ResultTable:
    categories = {"CUDA_KERNEL": (ActivityKind.KERNEL,), "MEMORY_OPER": MEMORY_KINDS}
    rows = [[*row[:-1], name, row[-1]] for name, kinds in categories.items() for row in _activity_rows(trace, *kinds)]
    return time_table(rows, "Instances", "Category", "Operation")


def memory_sizes(trace: Trace) -> ResultTable:
    activities = trace.activities.rows(np.isin(trace.activities.kind, MEMORY_KINDS) & (trace.activities.bytes != NULL))
    rows = sorted(timed_rows(*activity_labels(trace, activities), activities.bytes), key=lambda row: (-row[0], row[-1]))
    titles = ["Total (MB)", "Count", *(f"{name} (MB)" for name in SPREAD), "Operation"]
    scaled = [[row[0] / 1e6, row[1], *(size / 1e6 for size in row[2:-1]), row[-1]] for row in rows]
    return ResultTable(titles, scaled, dict.fromkeys(titles, 3))
