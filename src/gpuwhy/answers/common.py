"""Parts that several answers share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.path import CausalPath
from gpuwhy.causes.program import Program
from gpuwhy.causes.quality import MEANINGS
from gpuwhy.columns.arrays import Array, sum_by, take
from gpuwhy.columns.types import NULL


@dataclass(frozen=True)
class NamedTime:
    name: str
    ns: int


@dataclass(frozen=True)
class CallSite:
    """A line of the user's code, and the calls that were seen to come from it. Only some calls get a stack."""

    place: str
    calls: int
    ns: int


@dataclass(frozen=True)
class Damage:
    kind: str
    count: int
    meaning: str


def describe_damage(counts: Mapping[str, int]) -> tuple[Damage, ...]:
    return tuple(Damage(kind, count, MEANINGS.get(kind, kind)) for kind, count in counts.items())


def times_by_name(program: Program, names: Array, times: Array) -> tuple[NamedTime, ...]:
    """Longest first."""
    totals = sum_by(names, times, len(program.strings))
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    return tuple(NamedTime(program.strings[name], int(totals[name])) for name in order)


def sources_of(program: Program, calls: Array) -> tuple[CallSite, ...]:
    """Longest first."""
    calls = calls[take(program.calls.source, calls) != NULL]
    source, counts = program.calls.source[calls], np.bincount(program.calls.source[calls])
    totals = sum_by(source, program.calls.end[calls] - program.calls.start[calls], len(counts))
    order = [row for row in np.argsort(-totals, kind="stable") if counts[row]]
    return tuple(CallSite(program.strings[row], int(counts[row]), int(totals[row])) for row in order)


def activities_on(program: Program, path: CausalPath, wanted: Array | bool = True) -> tuple[NamedTime, ...]:
    rows = np.flatnonzero((path.activity != NULL) & wanted)
    return times_by_name(program, take(program.activities.name, path.activity[rows]), path.length[rows])
