"""The earliest time of every node, for given edges and claims on hardware."""

from typing import NamedTuple

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.edges import Edges
from gpuwhy.columns.types import ROW, Ids, Integers, Mask, Rows, Times

OWN_EDGE = -2
_NO_ROWS = np.zeros(0, ROW)
_NO_TIMES = np.zeros(0, np.int64)


class Network(NamedTuple):
    """A network is a graph whose edges each hold their target until `lag` after their source.

    An edge to NULL is left out. A node with no edge into it stays at its recorded time, or at 0 if it has none.
    """

    nodes: int
    recorded: Times
    source: Rows
    target: Rows
    lag: Times
    own_source: Rows = _NO_ROWS  # For each node, this is the source of one more edge into it, or NULL.
    own_lag: Times = _NO_TIMES


class Demands(NamedTuple):
    """Each of these nodes takes some of a resource when it happens, and holds it. Waiting nodes go in listed order."""

    node: Rows = _NO_ROWS
    resource: Ids = _NO_ROWS
    demand: Integers = _NO_ROWS
    hold: Times = _NO_TIMES
    capacity: int = 1


class Schedule(NamedTuple):
    """A schedule gives the time of each node, and what decided that time."""

    time: Times
    edge: Rows  # For each node, this is the edge that set its time, OWN_EDGE or NULL. It is empty unless asked for.
    blocker: Rows  # For each demand, this is the demand whose release it waited for, or NULL.


def _rows(values: Rows) -> Rows:
    """Convert a column to the form in which the native core takes rows and other small numbers."""
    return np.ascontiguousarray(values, ROW)


def _times(values: Times) -> Times:
    """Convert a column to the form in which the native core takes times."""
    return np.ascontiguousarray(values, np.int64)


def sweep_order(nodes: int, own_source: Rows, edges: Edges) -> Rows | None:
    """Return the steps for `sweep`, or None if the graph has a cycle, which only contradictory timestamps make."""
    steps = np.empty(nodes + len(edges), ROW)
    is_acyclic = _core.order_steps(nodes, _rows(own_source), _rows(edges.source), _rows(edges.target), steps)
    return steps if is_acyclic else None


def sweep(steps: Rows, network: Network, is_alive: Mask) -> Times:
    """Return each node's earliest time where nothing claims hardware, using only the edges that are alive.

    The times overwrite `network.own_lag`, which must have room for every node.
    """
    _core.sweep(
        steps,
        _times(network.recorded),
        _rows(network.own_source),
        _rows(network.source),
        _times(network.lag),
        is_alive,
        network.own_lag,
    )
    return network.own_lag


def schedule(network: Network, demands: Demands | None = None, with_edges: bool = False) -> Schedule:
    """Find the earliest time of each node that the edges and the demands on resources allow."""
    demands = demands or Demands()
    time = np.empty(network.nodes, np.int64)
    edge = np.empty(network.nodes if with_edges else 0, ROW)
    blocker = _core.reschedule(
        _times(network.recorded),
        _rows(network.own_source),
        _times(network.own_lag),
        _rows(network.source),
        _rows(network.target),
        _times(network.lag),
        _rows(demands.node),
        _rows(demands.resource),
        _rows(demands.demand),
        _times(demands.hold),
        demands.capacity,
        time,
        edge,
    )
    return Schedule(time, edge, blocker)
