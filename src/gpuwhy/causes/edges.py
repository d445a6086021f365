"""Nodes are instants, and an edge says that its target comes not before its source."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gpuwhy.columns.arrays import Array, is_among
from gpuwhy.columns.table import Table, label, number
from gpuwhy.columns.types import NULL, ROW


class Edge(IntEnum):
    # To the start of a call
    THREAD = 0
    HAND_OFF = 1
    # To the end of a call
    CALL = 2
    WAIT = 3
    TRANSFER = 4
    QUEUE = 5
    # To the end of an activity
    RUN = 6
    # To the start of an activity or to a marker
    LAUNCH = 7
    STREAM = 8
    GRAPH = 9
    DEFAULT_STREAM = 10
    EVENT = 11
    HARDWARE = 12
    UNKNOWN = 13


BLOCKING = (Edge.WAIT, Edge.TRANSFER, Edge.QUEUE)
# Of the edges on a way through markers, the most specific one is the reason for the wait.
SPECIFICITY = {
    Edge.LAUNCH: 1,
    Edge.STREAM: 2,
    Edge.GRAPH: 3,
    Edge.DEFAULT_STREAM: 4,
    Edge.EVENT: 5,
    Edge.HARDWARE: 6,
    Edge.UNKNOWN: 7,
}


@dataclass(frozen=True, eq=False)
class Edges(Table):
    source: Array = number("int32", "Node that comes first")
    target: Array = number("int32", "Node that waits")
    kind: Array = label(Edge, "Why")
    inferred: Array = number("bool", "Concluded from timestamps, not guaranteed by CUDA's rules")

    def of_kind(self, *kinds: Edge) -> Array:
        return is_among(self.kind, kinds)


def link(source: Array, target: Array, kind: Edge | Array, inferred: bool | Array = False) -> Edges:
    """Leaves out the pairs with a NULL end."""
    edges = Edges.of(source=source, target=target, kind=kind, inferred=inferred)
    whole = (source != NULL) & (target != NULL)
    return edges.rows(whole)


class Nodes:
    """Numbers the starts of calls, their ends, the starts of activities, their ends, and then markers.

    A marker is an instant that no record times, such as an event completing. It happens with the last of its sources.
    """

    def __init__(self, calls: int, activities: int) -> None:
        self.calls, self.activities = calls, activities
        self.first_marker = 2 * (calls + activities)
        self.origin = self.first_marker  # time 0, so that the host code before the first call has an edge too
        self.count = self.first_marker + 1

    def add_markers(self, count: int) -> Array:
        self.count += count
        return np.arange(self.count - count, self.count, dtype=ROW)

    def call_start(self, calls: Array) -> Array:
        return calls

    def call_end(self, calls: Array) -> Array:
        return _shifted(calls, self.calls)

    def activity_start(self, activities: Array) -> Array:
        return _shifted(activities, 2 * self.calls)

    def activity_end(self, activities: Array) -> Array:
        return _shifted(activities, 2 * self.calls + self.activities)

    @property
    def call_starts(self) -> slice:
        return slice(0, self.calls)

    @property
    def call_ends(self) -> slice:
        return slice(self.calls, 2 * self.calls)

    @property
    def activity_starts(self) -> slice:
        return slice(2 * self.calls, 2 * self.calls + self.activities)

    @property
    def activity_ends(self) -> slice:
        return slice(2 * self.calls + self.activities, self.first_marker)

    def call_of(self, nodes: Array) -> Array:
        return _row_of(nodes, 0, self.calls)

    def activity_of(self, nodes: Array) -> Array:
        return _row_of(nodes, 2 * self.calls, self.activities)


def _row_of(nodes: Array, first: int, count: int) -> Array:
    """Without a sign, negative numbers are large. Choosing between two arrays would be several times slower."""
    row = np.subtract(nodes, first, dtype=ROW, casting="unsafe")
    np.minimum(row.view(np.uint32), (row - ROW(count)).view(np.uint32), out=row.view(np.uint32))
    row |= -(row.view(np.uint32) >= count).view(np.int8)
    return row


def _shifted(rows: Array, offset: int) -> Array:
    nodes: Array = rows + (offset if rows.min(initial=0) >= 0 else np.multiply(rows != NULL, offset, dtype=ROW))
    return nodes
