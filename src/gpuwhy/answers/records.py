"""A trace's records as the file has them, limited to a range, for the verbs that list and do not explain."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.causes.log_estimates import totals_in
from gpuwhy.columns.arrays import Array, find, group_ids, order_by
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import MIGRATIONS, Activities, ActivityKind, Direction, Memory
from gpuwhy.trace.tables.timed import Timed

_ENDS = {Direction.UPLOAD: "HD", Direction.DOWNLOAD: "DH", Direction.WITHIN_DEVICE: "DD", Direction.WITHIN_HOST: "HH"}
_ENDS |= {Direction.PEER: "PP", Direction.MANAGED_UPLOAD: "HD", Direction.MANAGED_DOWNLOAD: "DH"}
_ENDS |= {Direction.MANAGED_PEER: "DD"}


def within(analysis: Analysis, range_name: str | None) -> Trace:
    trace = analysis.trace
    if range_name is None:
        return trace
    if trace.is_summary:
        return trace.with_tables(totals_in(trace, range_name))
    scope = analysis.scope(range_name)
    on_host = Intervals(scope.opens.recorded, scope.closes.recorded)
    timed = [table for table in trace.tables.values() if isinstance(table, Timed)]
    part = trace.with_tables(*(table.rows(on_host.holding(table.start) != NULL) for table in timed))
    # Three tables have a rule of their own: calls belong to a process, activities to their calls, and ranges are whole.
    part = part.with_tables(trace.calls.rows(scope.calls), trace.activities)
    is_inside = on_host.overlap(trace.ranges.start, trace.ranges.end) == trace.ranges.duration
    return part.with_tables(trace.activities.rows(launch_rows(part) != NULL), trace.ranges.rows(is_inside))


def one_process(trace: Trace, process: int) -> Trace:
    by_process = [table for table in trace.tables.values() if "process" in table.schema()]
    return trace.with_tables(*(table.rows(table.columns()["process"] == process) for table in by_process))


def launch_rows(trace: Trace) -> Array:
    """Per activity: its call."""
    calls, activities = trace.calls, trace.activities
    found = find((calls.process, calls.correlation), (activities.process, activities.correlation))
    return np.where(activities.correlation == NULL, NULL, found)


@dataclass(frozen=True)
class Operation:
    """A copy or memset as NVIDIA's tools tell them apart. `ends` is a pair of H, D, A and P, or empty."""

    is_memset: bool
    is_managed: bool
    ends: str


def operations(activities: Activities) -> tuple[Array, list[Operation]]:
    """Per activity, an index into the list."""
    arrays = [memory == Memory.ARRAY for memory in (activities.source_memory, activities.target_memory)]
    group = group_ids(activities.kind, activities.direction, *arrays)
    found = []
    for row in np.unique(group, return_index=True)[1]:
        direction = activities.direction[row]
        ends = "".join(
            "A" if is_array[row] else end for end, is_array in zip(_ENDS.get(direction, ""), arrays, strict=False)
        )
        found.append(Operation(activities.kind[row] == ActivityKind.MEMSET, direction in MIGRATIONS, ends))
    return group, found


@dataclass(frozen=True)
class Spread:
    """Per group. The deviation is that of a sample."""

    count: Array
    total: Array
    mean: Array
    median: Array
    least: Array
    most: Array
    deviation: Array


def spread(group: Array, values: Array, size: int) -> Spread:
    count, total = np.bincount(group, minlength=size), np.zeros(size, np.int64)
    np.add.at(total, group, values)
    ordered, first = np.append(values[order_by(group, values)], 0), np.cumsum(count) - count
    mean = total / np.maximum(count, 1)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    median = (ordered[first + (count - 1) // 2] + ordered[first + count // 2]) / 2
    deviation = np.sqrt(squares / np.maximum(count - 1, 1))
    return Spread(count, total, mean, median, ordered[first], ordered[first + count - 1], deviation)


def labelled(labels: list[str], rows: Array) -> tuple[Array, list[str]]:
    """Renumbers `rows`, which index `labels`, so that equal labels are one group and none is unused."""
    used = np.unique(rows).tolist()
    distinct = {label: index for index, label in enumerate(dict.fromkeys(labels[row] for row in used))}
    number = np.zeros(len(labels), np.int64)
    number[used] = [distinct[labels[row]] for row in used]
    return number[rows], list(distinct)
