"""A trace's records as the file has them, limited to a range, for the verbs that list and do not explain."""

from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.causes.build import graph_of
from gpuwhy.causes.log_estimates import totals_in
from gpuwhy.causes.scope import select
from gpuwhy.columns.arrays import NULL, Array, find, group_ids, order_by
from gpuwhy.columns.intervals import Intervals
from gpuwhy.trace.model import Trace
from gpuwhy.trace.schema import TABLES, Activities, ActivityKind, Direction, Memory

_ENDS = {Direction.UPLOAD: "HD", Direction.DOWNLOAD: "DH", Direction.WITHIN_DEVICE: "DD", Direction.WITHIN_HOST: "HH"}
_ENDS |= {Direction.PEER: "PP", Direction.MANAGED_UPLOAD: "HD", Direction.MANAGED_DOWNLOAD: "DH"}
_ENDS |= {Direction.MANAGED_PEER: "DD"}


def within(trace: Trace, range_name: str | None) -> Trace:
    if range_name is None:
        return trace
    if trace.is_summary:
        return replace(trace, totals=totals_in(trace, range_name))
    scope = select(graph_of(trace), range_name)
    calls, on_host = trace.calls.rows(scope.calls), Intervals(scope.opens.recorded, scope.closes.recorded)
    return replace(
        trace,
        calls=calls,
        activities=trace.activities.rows(launch_rows(replace(trace, calls=calls)) != NULL),
        ranges=trace.ranges.rows(on_host.overlap(trace.ranges.start, trace.ranges.end) == trace.ranges.duration),
        stalls=trace.stalls.rows(on_host.holding(trace.stalls.start) != NULL),
    )


def one_process(trace: Trace, process: int) -> Trace:
    tables = {name: getattr(trace, name) for name, kind in TABLES.items() if "process" in kind.schema()}
    return replace(trace, **{name: table.rows(table.process == process) for name, table in tables.items()})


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
        found.append(
            Operation(activities.kind[row] == ActivityKind.MEMSET, direction >= Direction.MANAGED_UPLOAD, ends)
        )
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
