"""What a trace shows of which process of which job it is."""

from dataclasses import dataclass

from gpuwhy.causes.categories import Category
from gpuwhy.causes.program import Program
from gpuwhy.columns.types import NULL, Integers
from gpuwhy.trace.tables.processes import Processes


@dataclass(frozen=True)
class Identity:
    """This tells one process from others. `rank` and `world_size` are None unless the trace states them.

    A copy of a trace keeps its `tracer`, `zero_ns` and `process`. Unless it is cut to a range, it also keeps its number
    of `records` and their `checksum`.
    """

    rank: int | None
    world_size: int | None
    communicates: bool
    tracer: str
    zero_ns: int
    process: int
    records: int
    checksum: int


def identity_of(program: Program) -> Identity:
    """Describe the one process of a trace that used a GPU."""
    trace = program.trace
    process = int(trace.activities.process[0])
    stated = trace[Processes]
    if len(stated) > 1:
        stated = stated.rows(stated.process == process)
    return Identity(
        rank=_stated(stated.rank),
        world_size=_stated(stated.world_size),
        communicates=bool((program.activity_category == Category.COMMUNICATION).any()),
        tracer=trace.origin.tracer.title,
        zero_ns=trace.origin.zero_ns,
        process=process,
        records=len(trace.calls) + len(trace.activities),
        checksum=int(trace.activities.start.sum()) + int(trace.activities.end.sum()),
    )


def _stated(column: Integers) -> int | None:
    value = int(column.max(initial=NULL))
    return None if value < 0 else value
