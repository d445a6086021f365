"""Finds the dependencies between the nodes of the CUDA graphs that a process ran."""

import numpy as np

from gpuwhy.columns.arrays import find, take
from gpuwhy.columns.types import NULL, AnyColumn, Ids
from gpuwhy.recording.spool.records import Spool
from gpuwhy.trace.tables.graph_edges import GraphEdges


def graph_edges(spool: Spool, process: int) -> GraphEdges:
    """Return each edge once, and only for the graphs of which some node ran."""
    edges = _all_edges(spool.records["node_links"])
    nodes_run = np.concatenate(
        [spool.records[name]["graph_node"] for name in ("kernels", "transfers", "host_functions")]
    )
    has_run = np.isin(_graph_of(edges[:, 1]), np.unique(_graph_of(nodes_run)))
    before, after = np.unique(edges[has_run], axis=0).T
    return GraphEdges.of(before=before, after=after, process=process)


def _graph_of(nodes: Ids) -> Ids:
    return nodes >> 32  # The upper half of a node's id is its graph's.


def _all_edges(links: AnyColumn) -> Ids:
    """Return a row for each edge, with the node that runs first and the node that waits for it.

    Instantiating a graph clones its nodes, and CUPTI announces only the dependencies of the originals.
    """
    dependencies = links[links["is_clone"] == 0]
    clones = links[links["is_clone"] == 1]
    edges = np.stack([dependencies["source"], dependencies["target"]], axis=1)
    cloned_into = _graph_of(clones["target"])
    # Graphs are taken in the order of their making, since a clone can be cloned again.
    for graph in dict.fromkeys(cloned_into.tolist()):
        edges = np.concatenate([edges, _cloned_edges(edges, clones[cloned_into == graph])])
    return edges


def _cloned_edges(edges: Ids, clones: AnyColumn) -> Ids:
    """Return the edges between these clones that their originals have."""
    before, after = (take(clones["target"], find((clones["source"],), (originals,))) for originals in edges.T)
    has_both = (before != NULL) & (after != NULL)
    return np.stack([before[has_both], after[has_both]], axis=1)
