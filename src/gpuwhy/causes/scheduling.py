"""The earliest time of every node, for given edges and claims on hardware."""

from typing import NamedTuple

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.edges import Edges
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.types import ROW

OWN_EDGE = -2
_NO_ROWS, _NO_TIMES = np.zeros(0, ROW), np.zeros(0, np.int64)


class Network(NamedTuple):
    """An edge to NULL is left out. A node with no edge into it stays at its recorded time, or 0 if it has none."""

    nodes: int
    recorded: Array
    source: Array
    target: Array
    lag: Array
    own_source: Array = _NO_ROWS  # per node: one more edge into it, or NULL
    own_lag: Array = _NO_TIMES


class Demands(NamedTuple):
    """A node takes some of a resource when it happens, and holds it. Those that wait go in the order of the list."""

    node: Array = _NO_ROWS
    resource: Array = _NO_ROWS
    demand: Array = _NO_ROWS
    hold: Array = _NO_TIMES
    capacity: int = 1


class Schedule(NamedTuple):
    time: Array
    edge: Array  # per node, if asked for: the edge that set its time, OWN_EDGE or NULL
    blocker: Array  # per demand: the one whose release it waited for, or NULL


def _rows(values: Array) -> Array:
    return np.ascontiguousarray(values, ROW)


def _times(values: Array) -> Array:
    return np.ascontiguousarray(values, np.int64)


def sweep_order(nodes: int, own_source: Array, edges: Edges) -> Array | None:
    """For `sweep`. None if there is a cycle, which only contradictory timestamps make."""
    steps = np.empty(nodes + len(edges), ROW)
    return (
        steps if _core.order_steps(nodes, _rows(own_source), _rows(edges.source), _rows(edges.target), steps) else None
    )


def sweep(steps: Array, network: Network, is_alive: Array) -> Array:
    """The times where nothing claims hardware. They are written over `own_lag`, which has room for every node."""
    edges = _rows(network.source), _times(network.lag), is_alive
    _core.sweep(steps, _times(network.recorded), _rows(network.own_source), *edges, network.own_lag)
    return network.own_lag


def schedule(network: Network, demands: Demands | None = None, with_edges: bool = False) -> Schedule:
    demands = demands or Demands()
    time, edge = np.empty(network.nodes, np.int64), np.empty(network.nodes * with_edges, ROW)
    own = _times(network.recorded), _rows(network.own_source), _times(network.own_lag)
    edges = _rows(network.source), _rows(network.target), _times(network.lag)
    claims = _rows(demands.node), _rows(demands.resource), _rows(demands.demand), _times(demands.hold)
    return Schedule(time, edge, _core.reschedule(*own, *edges, *claims, demands.capacity, time, edge))
