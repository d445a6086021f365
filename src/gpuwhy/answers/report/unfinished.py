"""What was still going on when a recording ended, as after a hang."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import plain_function

_MOST = 20


@dataclass(frozen=True)
class UnfinishedWork:
    """`ns` is how long it had taken by then."""

    subject: Literal["call", "activity"]
    name: str
    ns: int
    source: str | None


def unfinished_in(program: Program) -> tuple[UnfinishedWork, ...]:
    calls, work, strings, found = program.calls, program.activities, program.strings, []
    for row in np.flatnonzero(calls.unfinished > 0):
        found.append(("call", plain_function(strings[calls.name[row]]), calls.end[row] - calls.start[row], row))
    for row in np.flatnonzero(work.unfinished > 0):
        found.append(("activity", strings[work.name[row]], work.end[row] - work.start[row], program.launcher[row]))
    found = sorted(found, key=lambda entry: -entry[2])[:_MOST]
    sources = take(calls.source, np.array([entry[3] for entry in found], np.int64))
    return tuple(
        UnfinishedWork(
            "call" if subject == "call" else "activity", name, int(ns), None if source == NULL else strings[source]
        )
        for (subject, name, ns, _), source in zip(found, sources, strict=True)
    )
