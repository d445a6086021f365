"""The table of the edges of CUDA graphs."""

from dataclasses import dataclass

from gpuwhy.columns.table import Table, number
from gpuwhy.columns.types import Ids


@dataclass(frozen=True, eq=False)
class GraphEdges(Table):
    """Each row is a dependency between two nodes of an executable CUDA graph."""

    process: Ids = number("int32", "Process id")
    before: Ids = number("int64", "Node that runs first")
    after: Ids = number("int64", "Node that waits for it")


TABLE = GraphEdges
