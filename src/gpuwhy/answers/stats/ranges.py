"""NVTX ranges and PyTorch annotations, as the host saw them and as their GPU work did."""

import numpy as np

from gpuwhy.answers.records import launch_rows, spread
from gpuwhy.answers.result_table import ResultTable
from gpuwhy.answers.stats.sums import SPREAD, spread_cells, time_table
from gpuwhy.columns.arrays import Array, group_ids, max_by, min_by, sum_by
from gpuwhy.columns.intervals import nesting, rows_between, span_reduce
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.ranges import RangeKind, Ranges, RangeStyle


def _annotations(trace: Trace) -> Ranges:
    return trace.ranges.rows(trace.ranges.kind == RangeKind.ANNOTATION)


def _families(trace: Trace, ranges: Ranges) -> tuple[Array, list[tuple[str, str]]]:
    """Per range an index into a list of styles and names."""
    started = ranges.style == RangeStyle.START_END
    group, families = group_ids(started, ranges.domain, ranges.name), []
    for row in np.unique(group, return_index=True)[1]:
        domain = "" if ranges.domain[row] == NULL else trace.strings[ranges.domain[row]]
        families.append(("StartEnd" if started[row] else "PushPop", f"{domain}:{trace.strings[ranges.name[row]]}"))
    return group, families


def on_the_host(trace: Trace) -> ResultTable:
    ranges = _annotations(trace)
    group, families = _families(trace, ranges)
    times = spread(group, ranges.duration, len(families))
    rows = [[int(times.total[g]), int(times.count[g]), *spread_cells(times, g), *f] for g, f in enumerate(families)]
    return time_table(rows, "Instances", "Style", "Range")


def on_the_gpu(trace: Trace) -> ResultTable:
    """From the start of the first activity that a range's thread launched during it to the end of the last."""
    ranges, launch = _annotations(trace), launch_rows(trace)
    # nsys counts a graph launch as one operation.
    launches, member = np.unique(launch[launch != NULL], return_inverse=True)
    work, calls = trace.activities.rows(launch != NULL), trace.calls.rows(launches)
    began, ended = min_by(member, work.start, len(calls)), max_by(member, work.end, len(calls))
    order, first, stop = rows_between(
        (calls.process, calls.thread), calls.start, (ranges.process, ranges.thread), ranges.start, ranges.end
    )
    ranges, first, stop = ranges.rows(stop > first), first[stop > first], stop[stop > first]
    length = span_reduce(np.maximum, ended[order], first, stop) - span_reduce(np.minimum, began[order], first, stop)

    pushed = np.flatnonzero(ranges.style != RangeStyle.START_END)
    stack = group_ids(ranges.process, ranges.thread, ranges.domain)[pushed]
    parent, depth = nesting(stack, ranges.start[pushed], ranges.end[pushed])
    level, children = np.zeros(len(ranges), np.int64), np.zeros(len(ranges), np.int64)
    level[pushed], children[pushed] = depth, np.bincount(parent[parent != NULL], minlength=len(pushed))

    group, families = _families(trace, ranges)
    times = spread(group, length, len(families))
    on_host, *counts = (sum_by(group, v, len(families)) for v in (ranges.duration, stop - first, level, children))
    rows = []
    for one in np.argsort(-times.total, kind="stable").tolist():
        style, name = families[one]
        totals = [int(column[one]) for column in (times.total, on_host, times.count)]
        averages = [float(total[one] / times.count[one]) for total in counts]
        rows.append([name, style, *totals, *spread_cells(times, one), int(counts[0][one]), *averages])
    titles = ["Range", "Style", "Total Proj Time (ns)", "Total Range Time (ns)", "Range Instances"]
    titles += [f"Proj {name} (ns)" for name in SPREAD] + [
        "Total GPU Ops",
        "Avg GPU Ops",
        "Avg Range Lvl",
        "Avg Num Child",
    ]
    return ResultTable(titles, rows, dict.fromkeys(titles, 1))
