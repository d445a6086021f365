"""Parts that several answers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.path import CausalPath
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import sum_by, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Ids, Mask, Rows, Times
from gpuwhy.trace.damage import MEANINGS
from gpuwhy.trace.tables.activities import Activities


@dataclass(frozen=True)
class NamedTime:
    """This is the time that goes to everything of one name, such as all runs of a kernel."""

    name: str
    ns: int


@dataclass(frozen=True)
class CallSite:
    """A call site is a line of the user's code. Only some calls get a stack, and only those are counted and timed."""

    place: str
    calls: int
    ns: int


@dataclass(frozen=True)
class Damage:
    """This counts one kind of defect in a trace, and says what it means."""

    kind: str
    count: int
    meaning: str


def describe_damage(counts: Mapping[str, int]) -> tuple[Damage, ...]:
    return tuple(Damage(kind, count, MEANINGS.get(kind, kind)) for kind, count in counts.items())


def times_by_name(program: Program, names: Ids, times: Times) -> tuple[NamedTime, ...]:
    """Add up the times of each name, longest first. A name that has no time is left out."""
    totals = sum_by(names, times, len(program.strings))
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    return tuple(NamedTime(program.strings[name], int(totals[name])) for name in order)


def sources_of(program: Program, calls: Rows) -> tuple[CallSite, ...]:
    """Return the lines that these calls came from, longest first. A NULL among the calls is passed over."""
    placed = calls[take(program.calls.source, calls) != NULL]
    source = program.calls.source[placed]
    counts = np.bincount(source)
    totals = sum_by(source, program.calls.end[placed] - program.calls.start[placed], len(counts))
    order = [line for line in np.argsort(-totals, kind="stable") if counts[line]]
    return tuple(CallSite(program.strings[line], int(counts[line]), int(totals[line])) for line in order)


def activities_on(program: Program, path: CausalPath, wanted: Mask | bool = True) -> tuple[NamedTime, ...]:
    """Add up the wanted stretches of a path by the names of their activities, longest first."""
    rows = np.flatnonzero((path.activity != NULL) & wanted)
    return times_by_name(program, take(program.activities.name, path.activity[rows]), path.length[rows])


def busy_intervals(activities: Activities, chosen: Mask) -> Intervals:
    """Return the time in which any of the chosen activities runs."""
    return Intervals(activities.start[chosen], activities.end[chosen])


def first_case(names: Sequence[str], cases: Mapping[str, Mask], otherwise: str) -> Ids:
    """Return for each row the first of the cases that holds for it, or else `otherwise`, as an index into `names`."""
    return np.select(list(cases.values()), [names.index(name) for name in cases], names.index(otherwise))
