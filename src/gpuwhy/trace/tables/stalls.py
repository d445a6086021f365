"""The table of stalls."""

from dataclasses import dataclass
from enum import IntEnum

from gpuwhy.columns.table import label, number
from gpuwhy.columns.types import Ids
from gpuwhy.trace.tables.timed import Timed


class StallKind(IntEnum):
    TRACING = 0
    CONTEXT_CREATION = 1
    MODULE_LOADING = 2
    FUNCTION_LOADING = 3
    COMPILATION = 4
    QUEUE_FULL = 5


@dataclass(frozen=True, eq=False)
class Stalls(Timed):
    """Each row is time that the driver or the tracer spent for itself. One with no length marks the call around it."""

    thread: Ids = number("int64", "Thread that was held up")
    kind: Ids = label(StallKind, "What it was doing")
    correlation: Ids = number("int64", "Correlation id of the call that was held up")


TABLE = Stalls
