"""The table of green contexts."""

from dataclasses import dataclass

from gpuwhy.columns.table import Table, number
from gpuwhy.columns.types import Ids, Integers


@dataclass(frozen=True, eq=False)
class GreenContexts(Table):
    """Each row is a green context, which runs its work on some of the multiprocessors of a primary context."""

    process: Ids = number("int32", "Process id")
    context: Ids = number("int32", "Context id")
    parent: Ids = number("int32", "Id of its primary context")
    multiprocessors: Integers = number("int32", "Number of its multiprocessors")


TABLE = GreenContexts
