"""The table of API calls."""

from dataclasses import dataclass

from gpuwhy.columns.table import number, text
from gpuwhy.columns.types import Ids, Integers, Rows
from gpuwhy.trace.tables.timed import Timed


@dataclass(frozen=True, eq=False)
class Calls(Timed):
    """Each row is a call to CUDA's runtime or driver. Rows are in the order of their starts."""

    thread: Ids = number("int64", "Thread id")
    name: Ids = text("Function name, without the CUDA version that tracers append")
    symbol: Ids = text("The same with that version, in Nsight Systems' exports")
    correlation: Ids = number("int64", "Joins a call to its activities, within a process")
    result: Ids = number("int32", "Return code")
    device: Ids = number("int16", "Device that it acts on")
    context: Ids = number("int32", "Context that it acts on")
    stream: Ids = number("int32", "Stream that it acts on")
    event: Ids = number("int64", "Event that it records, queries or waits for")
    graph: Ids = number("int32", "Executable graph that it launches, where the recorder saw it")
    source: Ids = text("The user's own line in its `stack`, as reports show it")
    unfinished: Integers = number("int8", "1 if it had not returned when the recording ended")
    stack: Rows = number("int32", "Its row in `stacks`, where the recorder took one")


TABLE = Calls
