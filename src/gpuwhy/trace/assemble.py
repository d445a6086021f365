"""Turns a reader's raw tables into a trace: usable times only, counted from zero, in order."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from gpuwhy.trace.arrays import NULL, group_ids, order_by
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.names import describe_activity
from gpuwhy.trace.schema import Activities, Calls, Devices, GraphEdges, Ranges, Stalls, Streams, Timed
from gpuwhy.trace.table import Strings

T = TypeVar("T", bound=Timed)


@dataclass
class Draft:
    """What a reader fills in, in any order and on any time base. A record without a time has start and end 0."""

    strings: Strings = field(default_factory=Strings)
    damage: Counter[str] = field(default_factory=Counter)
    calls: list[Calls] = field(default_factory=list)
    activities: list[Activities] = field(default_factory=list)
    ranges: list[Ranges] = field(default_factory=list)
    stalls: list[Stalls] = field(default_factory=list)
    streams: list[Streams] = field(default_factory=list)
    devices: list[Devices] = field(default_factory=list)
    graph_edges: list[GraphEdges] = field(default_factory=list)

    def finish(self, origin: Origin) -> Trace:
        calls, activities = self._usable(Calls.join(self.calls)), self._usable(Activities.join(self.activities))
        ranges, stalls = self._usable(Ranges.join(self.ranges)), self._usable(Stalls.join(self.stalls))
        zero = min((int(table.start.min()) for table in (calls, activities, ranges, stalls) if len(table)), default=0)
        activities = self._named(activities)
        devices = Devices.join(self.devices)
        return Trace(
            origin=origin,
            strings=self.strings.freeze(),
            damage=dict(+self.damage),
            calls=_in_order(calls, zero),
            activities=_in_order(activities, zero),
            ranges=_in_order(ranges, zero),
            stalls=_in_order(stalls, zero),
            streams=Streams.join(self.streams),
            devices=devices.rows(np.unique(devices.device, return_index=True)[1]),
            graph_edges=GraphEdges.join(self.graph_edges),
        )

    def _usable(self, table: T) -> T:
        usable = (table.end >= table.start) & (table.end != 0)
        self.damage["untimed-record"] += int((~usable).sum())
        return table if usable.all() else table.rows(usable)

    def _named(self, activities: Activities) -> Activities:
        nameless = np.flatnonzero(activities.name == NULL)
        traits = [activities.kind, activities.direction, activities.source_memory, activities.target_memory]
        groups = group_ids(*(column[nameless] for column in traits))
        examples = nameless[np.unique(groups, return_index=True)[1]]
        names = self.strings.indexes([describe_activity(*(int(column[row]) for column in traits)) for row in examples])
        name = activities.name.copy()
        name[nameless] = names[groups]
        return replace(activities, name=name)


def _in_order(table: T, zero: int) -> T:
    """By start; of two that start together, an empty one first and otherwise the one that encloses the other."""
    table = table.rows(order_by(table.start, table.end > table.start, -table.end))
    return replace(table, start=table.start - zero, end=table.end - zero)
