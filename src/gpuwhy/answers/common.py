"""Parts that several answers share."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.path import Path
from gpuwhy.causes.program import Program
from gpuwhy.causes.quality import MEANINGS
from gpuwhy.trace.arrays import NULL, Array, sum_by


@dataclass(frozen=True)
class NamedTime:
    name: str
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


def activities_on(program: Program, path: Path, wanted: Array | bool = True) -> tuple[NamedTime, ...]:
    rows = (path.activity != NULL) & wanted
    return times_by_name(program, program.activities.name[path.activity[rows]], path.length[rows])
