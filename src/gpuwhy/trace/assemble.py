"""Turns a reader's raw tables into a trace: usable times only, counted from zero, in order."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from gpuwhy.columns.arrays import NULL, group_ids, median, order_by, run_ends, run_starts
from gpuwhy.columns.compact import compacted
from gpuwhy.columns.table import Strings
from gpuwhy.trace.activity_names import describe_activity
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.schema import (
    Activities,
    Calls,
    Devices,
    GraphEdges,
    KernelCopies,
    Processes,
    Ranges,
    Stalls,
    Streams,
    Threads,
    Timed,
    Totals,
)

T = TypeVar("T", bound=Timed)
_LONGEST_RUN_NS = 30 * 24 * 3600 * 10**9
# On a clock that has run for longer than this, a start of 0 means that none was taken.
_COUNTS_FROM_ZERO_NS = 600 * 10**9
_SAMPLED = 1000


@dataclass
class Draft:
    """What a reader fills in, in any order and on any time base.

    A record without a time has end 0, and a range that was never closed has end NULL.
    """

    strings: Strings = field(default_factory=Strings)
    damage: Counter[str] = field(default_factory=Counter)
    calls: list[Calls] = field(default_factory=list)
    activities: list[Activities] = field(default_factory=list)
    ranges: list[Ranges] = field(default_factory=list)
    stalls: list[Stalls] = field(default_factory=list)
    streams: list[Streams] = field(default_factory=list)
    devices: list[Devices] = field(default_factory=list)
    graph_edges: list[GraphEdges] = field(default_factory=list)
    threads: list[Threads] = field(default_factory=list)
    processes: list[Processes] = field(default_factory=list)
    totals: list[Totals] = field(default_factory=list)
    kernel_copies: list[KernelCopies] = field(default_factory=list)

    def finish(self, origin: Origin) -> Trace:
        """Uses the draft up."""
        calls, activities, ranges = Calls.join(self.calls), Activities.join(self.activities), Ranges.join(self.ranges)
        self.calls, self.activities, self.ranges = [], [], []  # so that the parts are freed
        sample = np.concatenate([t.start[:: len(t) // _SAMPLED + 1] for t in (calls, activities, ranges)])
        middle = median(sample[sample != 0])
        calls, activities = self._usable(calls, middle), self._usable(activities, middle)
        ranges = self._usable(self._closed(ranges, calls, activities), middle)
        stalls = self._usable(Stalls.join(self.stalls), middle)
        zero = min((int(table.start.min()) for table in (calls, activities, ranges, stalls) if len(table)), default=0)
        activities = self._named(activities)
        devices = Devices.join(self.devices)
        calls = _in_order(calls, zero)
        activities = _in_order(activities, zero)
        ranges = _in_order(ranges, zero)
        return Trace(
            origin=replace(origin, zero_ns=zero),
            strings=self.strings.freeze(),
            damage=dict(+self.damage),
            calls=calls,
            activities=activities,
            ranges=ranges,
            stalls=_in_order(stalls, zero),
            streams=Streams.join(self.streams),
            devices=devices.rows(np.unique(devices.device, return_index=True)[1]),
            graph_edges=GraphEdges.join(self.graph_edges),
            threads=Threads.join(self.threads),
            processes=Processes.join(self.processes),
            totals=Totals.join(self.totals),
            kernel_copies=KernelCopies.join(self.kernel_copies),
        )

    def _closed(self, ranges: Ranges, calls: Calls, activities: Activities) -> Ranges:
        if not (is_open := ranges.end == NULL).any():
            return ranges
        self.damage["unfinished-range"] += int(is_open.sum())
        last = max(times.max(initial=0) for times in (calls.end, activities.end, ranges.start, ranges.end))
        return replace(ranges, end=np.where(is_open, last, ranges.end))

    def _usable(self, table: T, middle: int) -> T:
        """One record with a nonsensical time would stretch the run to decades."""
        usable = (table.end >= table.start) & (table.end != 0) & ((table.start != 0) | (middle < _COUNTS_FROM_ZERO_NS))
        usable &= (table.start > middle - _LONGEST_RUN_NS) & (table.end < middle + _LONGEST_RUN_NS)
        self.damage["untimed-record"] += int((~usable).sum())
        return table.rows(usable)

    def _named(self, activities: Activities) -> Activities:
        if not len(nameless := np.flatnonzero(activities.name == NULL)):
            return activities
        traits = [activities.kind, activities.direction, activities.source_memory, activities.target_memory]
        groups = group_ids(*(column[nameless] for column in traits))
        examples = nameless[np.unique(groups, return_index=True)[1]]
        names = self.strings.indexes([describe_activity(*(int(column[row]) for column in traits)) for row in examples])
        name = activities.name.copy()
        name[nameless] = names[groups]
        return replace(activities, name=name)


def _in_order(table: T, zero: int) -> T:
    """By start; of two that start together, an empty one first and otherwise the one that encloses the other."""
    start, end = table.start - zero, table.end - zero
    columns = {name: compacted(values) for name, values in table.columns().items()}
    table = type(table)(**columns | {"start": start, "end": end})
    if (start[1:] > start[:-1]).all():
        return table
    order = np.array(order_by(start))
    # Only ties need the longer key, which would take a sort of its own to pack.
    is_tied = ~(run_starts(start[order]) & run_ends(start[order]))
    tied = order[is_tied]
    order[is_tied] = tied[order_by(start[tied], end[tied] > start[tied], -end[tied])]
    return table.rows(order)
