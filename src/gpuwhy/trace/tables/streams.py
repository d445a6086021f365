"""The table of streams."""

from dataclasses import dataclass
from enum import IntEnum

from gpuwhy.columns.table import Table, label, number
from gpuwhy.columns.types import Ids


class StreamKind(IntEnum):
    BLOCKING = 0
    NON_BLOCKING = 1
    LEGACY = 2


@dataclass(frozen=True, eq=False)
class Streams(Table):
    """Each row is a stream whose flags are known."""

    process: Ids = number("int32", "Process id")
    context: Ids = number("int32", "Context id")
    stream: Ids = number("int32", "Stream id")
    kind: Ids = label(StreamKind, "How it orders against the legacy default stream")


TABLE = Streams
