"""What every detector is given, and what it returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Literal, TypeVar

import numpy as np

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.program import Program
from gpuwhy.causes.quality import unexplained_delays
from gpuwhy.causes.scope import Scope, between
from gpuwhy.columns.arrays import Array, distinct, median, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.replay.predict import Edit, Replayer
from gpuwhy.support.units import counted, duration
from gpuwhy.trace.tables.ranges import RangeKind

Dialect = Literal["cuda", "torch", "cupy"]
T = TypeVar("T")
DEFAULT_STREAMS = 3


@dataclass(frozen=True)
class Advice:
    text: str
    before: str
    after: str


@dataclass(frozen=True)
class Problem:
    """A problem before its saving is known. `calls` are where it shows, and `worst` is the one to look at first."""

    title: str
    evidence: str
    advice: Mapping[Dialect, Advice]  # "cuda" serves for the dialects left out
    assumption: str
    calls: Array
    worst: int
    edit: Edit | None
    where: str | None = None  # where the calls' own place would mislead
    is_plausible: bool = True  # False: its edit can be asked for, but a report does not propose it


@dataclass(frozen=True, eq=False)
class Context:
    scope: Scope
    replayer: Replayer
    streams: int = DEFAULT_STREAMS
    cache: dict[object, Any] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        return self.scope.graph

    @property
    def program(self) -> Program:
        return self.scope.graph.program

    @cached_property
    def calls(self) -> Array:
        """The calls in scope that did something."""
        mask: Array = self.scope.calls & self.program.is_outermost & ~self.program.captured
        return mask

    @cached_property
    def closing_syncs(self) -> Array:
        """A range that ended in a wait for its work still ends there, so no fix takes these away."""
        graph, program, scope = self.graph, self.program, self.scope
        closing = np.zeros(len(program.calls), bool)
        if scope.kind != "steps":
            closing = scope.after_last_launch() & (program.has_role(*SYNCS) | (graph.poll_ended_by != NULL))
        ranges = program.trace.ranges.rows(program.trace.ranges.kind == RangeKind.ANNOTATION)
        if scope.kind != "range" and len(ranges):  # a device-wide sync that ends a range is there to time it
            closing |= between(graph, "range", None, ranges).after_last_launch() & program.has_role(Role.DEVICE_SYNC)
        return closing

    def launches_before(self, calls: Array) -> Array:
        """How many earlier calls gave the GPU work."""
        return np.searchsorted(np.flatnonzero(self.program.gives_work), calls)

    @cached_property
    def amid_work(self) -> Array:
        """The calls in scope, less a whole program's setting up before its first launch and tidying after its last."""
        if self.scope.kind != "trace":
            return self.calls
        launches, amid = np.flatnonzero(self.program.gives_work), np.zeros(len(self.calls), bool)
        amid[launches.min(initial=len(amid)) + 1 : launches.max(initial=0) + 1] = True
        mask: Array = self.calls & amid
        return mask

    @property
    def gpu_busy(self) -> Intervals:
        activities = self.program.activities
        return Intervals(activities.start[self.scope.gpu_work], activities.end[self.scope.gpu_work])

    @property
    def gpu_fed(self) -> Intervals:
        """When the GPU had work, running or queued."""
        program, rows = self.program, self.scope.gpu_work
        start = program.activities.start[rows]
        queued = take(program.calls.end, program.launcher[rows], 2**62)
        return Intervals(np.minimum(start, queued), program.activities.end[rows])

    @cached_property
    def idle_time_is_real(self) -> bool:
        """False where the trace seems to lack GPU work, so that the GPU only looks starved."""
        return not unexplained_delays(self.graph).any()

    @cached_property
    def dialect(self) -> Dialect:
        names = [self.program.strings[name] for name in distinct(self.program.activities.name)]
        if self.program.trace.origin.tracer.library == "torch" or any("at::" in name for name in names):
            return "torch"
        return "cupy" if any(name.startswith("cupy_") for name in names) else "cuda"

    def often(self, count: int, noun: str, plural: str = "") -> str:
        """As in "10 copies a step"."""
        instances = len(self.scope)
        if instances == 1 or count < instances:
            return counted(count, noun, plural)
        return f"{counted(round(count / instances), noun, plural)} a {'step' if self.scope.kind == 'steps' else 'pass'}"

    def longest(self, calls: Array) -> int:
        return int(calls[np.argmax(self.program.calls.duration[calls])])

    def stall_evidence(self, waits: Array) -> str:
        """For calls that drain the GPU: how long they wait, and how long it has nothing to do afterwards."""
        busy, end = self.gpu_busy, self.program.calls.end[waits]
        following = np.searchsorted(busy.start, end)
        resumes = (following < len(busy.start)) & (busy.holding(end) == NULL)
        idle = median(busy.start[following[resumes]] - end[resumes])
        waited = f"waits {duration(self.graph.waiting[waits].mean())} on average"
        return f"{waited}; the GPU then idles {duration(idle)}" if idle else waited


def cached_per_context(compute: Callable[[Context], T]) -> Callable[[Context], T]:
    """Detectors consult one another, since a call belongs to its most specific kind. This keeps each answer."""

    @wraps(compute)
    def remembered(context: Context) -> T:
        if compute not in context.cache:
            context.cache[compute] = compute(context)
        answer: T = context.cache[compute]
        return answer

    return remembered
