"""The table of threads."""

from dataclasses import dataclass

from gpuwhy.columns.table import Table, number, text
from gpuwhy.columns.types import Ids, Integers


@dataclass(frozen=True, eq=False)
class Threads(Table):
    """Each row is a thread whose name is known."""

    process: Ids = number("int32", "Process id")
    thread: Ids = number("int64", "Thread id")
    name: Ids = text("Its name")
    priority: Integers = number("int32", "Scheduling priority")


TABLE = Threads
