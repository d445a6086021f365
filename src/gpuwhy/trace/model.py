"""The trace, which every reader produces and every analysis consumes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeVar, cast

from gpuwhy.columns.table import Table
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.schema import TABLES
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.ranges import Ranges
from gpuwhy.trace.tables.totals import Totals
from gpuwhy.trace.tracers import Tracer

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T", bound=Table)

# These are the only environment variables of a program that a trace holds.
SETTINGS = (
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_DEVICE_MAX_COPY_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_SCALE_LAUNCH_QUEUES",
)


@dataclass(frozen=True)
class Origin:
    """This says where a trace came from. `zero_ns` is the trace's time 0 on the tracer's clock."""

    tracer: Tracer
    version: str = ""
    program: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    calibration: dict[str, float] = field(default_factory=dict)
    zero_ns: int = 0
    is_log: bool = False
    is_light: bool = False
    started_by_python: bool = False  # The command is known to have been Python's interpreter.


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A trace is one recorded run. Its public interface is `table`, `save` and `is_summary`.

    Within gpuwhy, `trace[Devices]` gives a table by its class. The three that most rules read are attributes too.
    """

    origin: Origin
    strings: tuple[str, ...]
    damage: Mapping[str, int]
    tables: Mapping[type[Table], Table]

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self.tables[kind])

    @property
    def calls(self) -> Calls:
        return self[Calls]

    @property
    def activities(self) -> Activities:
        return self[Activities]

    @property
    def ranges(self) -> Ranges:
        return self[Ranges]

    def with_tables(self, *tables: Table) -> "Trace":
        """Return another trace, in which these tables take the place of those of their classes."""
        return replace(self, tables={**self.tables, **{type(table): table for table in tables}})

    @property
    def is_summary(self) -> bool:
        """The trace came from a log of totals, so there is no timeline to explain."""
        return self.origin.is_log and not len(self.calls) and (len(self[Totals]) > 0 or not len(self.activities))

    def table(self, name: str) -> "pyarrow.Table":
        """Return one of the documented tables, such as "calls" or "activities"."""
        from gpuwhy.trace.arrow import to_arrow

        if name not in TABLES:
            raise GpuwhyError(f"There is no table '{name}'. Choose from {', '.join(TABLES)}.")
        return to_arrow(self[TABLES[name]], self.strings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .gpuwhy file, atomically."""
        from gpuwhy.trace.saved import save

        save(self, path)

    def __repr__(self) -> str:
        return f"<Trace from {self.origin.tracer.name}: {len(self.calls)} calls, {len(self.activities)} activities>"
