"""A loop of one process, and the work by which its turns are timed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import median, take
from gpuwhy.columns.types import Ids, Integers, Rows, Times
from gpuwhy.platforms.step_names import StepKind
from gpuwhy.trace.tables.ranges import Ranges

LoopSource: TypeAlias = Literal["annotation", "pattern"]


@dataclass(frozen=True, eq=False)
class ProcessWork:
    """This is the work that one process gives to GPUs. `calls` has all of its calls, and `submits` those with work."""

    program: Program
    process: int
    calls: Rows
    submits: Rows
    gpu_time: Times  # This is what the activities of each call of the trace take, for all processes.

    @cached_property
    def submitted_at(self) -> Times:
        return take(self.program.calls.start, self.submits)

    @cached_property
    def _done_by(self) -> Times:
        """For each submit, this is when its work and all the work before it had ended."""
        program = self.program
        return np.maximum.accumulate(take(program.activities.end, take(program.own_activity, self.submits)))

    def submits_before(self, time: Times) -> Rows:
        return np.searchsorted(self.submitted_at, time)

    def caught_up_with(self, time: Times) -> Times:
        """Return when the GPU had done all that the host gave it before each of these times, or that time if later."""
        caught_up: Times = np.maximum(time, take(self._done_by, self.submits_before(time) - 1, 0))
        return caught_up

    @property
    def gpu_ns(self) -> int:
        return int(take(self.gpu_time, self.submits).sum())


@dataclass(frozen=True, eq=False, kw_only=True)
class Loop:
    """A loop is a row of turns. Turn i lasts from `bounds[i]` to `bounds[i + 1]` on the host, on `threads[i]`.

    An annotated loop has its ranges' `name`. `numbers` has an entry for each turn, as has `kinds` if it is known.
    """

    work: ProcessWork
    threads: Ids
    bounds: Times
    source: LoopSource
    numbers: Integers
    name: str | None = None
    kinds: tuple[StepKind, ...] | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def times(self) -> Times:
        """This is how long each turn takes. Where the host runs ahead, the GPU sets the pace."""
        return np.diff(self.work.caught_up_with(self.bounds))

    def count_in(self, outer: "Loop") -> int:
        """Return how many of these turns end within a typical turn of another loop."""
        return median(np.diff(np.searchsorted(self.bounds[1:], outer.bounds, "right")))

    @property
    def turns(self) -> Ranges:
        return Ranges.of(start=self.bounds[:-1], end=self.bounds[1:], process=self.work.process, thread=self.threads)
