"""Gives each timed call its own GPU work, from a trace in which each is a range."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.records import launch_rows
from gpuwhy.columns.arrays import Array, sum_by, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import plain_function
from gpuwhy.platforms.roles import SYNCS, Role, role_of
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.ranges import Ranges

WHOLE, UNTIL_RETURN = "gpuwhy: call and wait", "gpuwhy: call"


@dataclass(frozen=True)
class Attributed:
    """Per timed call, in their order."""

    busy: Array
    kernel_times: dict[str, Array]
    kernel_runs: dict[str, Array]
    blocking: Array  # the name of a blocking function that it called, or NULL
    strings: tuple[str, ...]

    def blocked_in(self, calls: Array) -> str | None:
        names = self.blocking[calls]
        return plain_function(self.strings[names.max()]) if 2 * (names != NULL).sum() > len(names) else None


def _holding(trace: Trace, name: str, time: Array) -> tuple[Ranges, Array]:
    ranges = trace.ranges.rows(trace.ranges.name == trace.strings.index(name))
    last = np.searchsorted(ranges.start, time, "right") - 1
    return ranges, np.where(take(ranges.end, last) >= time, last, NULL)


def attribute(trace: Trace) -> Attributed:
    work, launch = trace.activities, launch_rows(trace)
    ranges, owner = _holding(trace, WHOLE, np.where(launch == NULL, work.start, take(trace.calls.start, launch)))
    counted = (owner != NULL) & (work.kind != ActivityKind.HOST_FUNCTION)
    work, owner, busy = work.rows(counted), owner[counted], np.zeros(len(ranges), np.int64)
    for device in np.unique(work.device):
        rows = work.device == device
        spans = Intervals(work.start[rows], work.end[rows])
        busy += sum_by(
            owner[rows][np.searchsorted(work.start[rows], spans.start)], spans.end - spans.start, len(ranges)
        )
    named = {trace.strings[name]: work.name == name for name in np.unique(work.name)}

    blocks = [
        name for name in np.unique(trace.calls.name) if role_of(trace.strings[name]) in (*SYNCS, Role.COPY, Role.FREE)
    ]
    waits = trace.calls.rows(np.isin(trace.calls.name, blocks))
    inside, blocking = _holding(trace, UNTIL_RETURN, waits.start)[1], np.full(len(ranges), NULL)
    blocking[inside[inside != NULL]] = waits.name[inside != NULL]
    return Attributed(
        busy,
        {name: sum_by(owner[rows], work.duration[rows], len(ranges)) for name, rows in named.items()},
        {name: np.bincount(owner[rows], minlength=len(ranges)) for name, rows in named.items()},
        blocking,
        trace.strings,
    )
