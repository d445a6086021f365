"""Host code by kind of work and by function."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.host.pieces import Pieces
from gpuwhy.causes.path import by_category
from gpuwhy.columns.arrays import is_among, sum_by
from gpuwhy.columns.compact import constant
from gpuwhy.columns.table import label_name
from gpuwhy.columns.types import NULL, Mask
from gpuwhy.findings.context import Context
from gpuwhy.findings.finding import Place
from gpuwhy.findings.host.hotspots import hotspot_of, place_ids
from gpuwhy.findings.host.profile import has_function, host_time
from gpuwhy.platforms.host_work import Work

_FUNCTIONS_LISTED = 10


@dataclass(frozen=True)
class HostFunction:
    """This is the time of one kind of `work` at one `place`, which is None if the trace does not say."""

    work: str
    ns: int
    place: Place | None


@dataclass(frozen=True)
class HostSummary:
    """This splits the `ns` of host code on the critical path. For `named_ns` of it, a function or a cause is known.

    `work` has the time of each kind of work that occurs, and `functions` the longest places. They rest on so many
    `samples`, and otherwise on spans and ranges.
    """

    ns: int
    named_ns: int
    samples: int
    work: dict[str, int]
    functions: tuple[HostFunction, ...]


def critical_pieces(context: Context) -> Pieces:
    every_call = constant(True, len(context.program.calls), bool)
    return host_time(context).before(every_call, with_closing=True, only_critical=True)


def is_known(pieces: Pieces) -> Mask:
    """Select the pieces that have a stack, or whose kind of work says something by itself."""
    known: Mask = (pieces.node != NULL) | ~is_among(pieces.work, (Work.PROGRAM, Work.DISPATCH))
    return known


def host_function(context: Context, pieces: Pieces) -> HostFunction:
    """Name pieces that have one kind of work and one place."""
    return HostFunction(label_name(Work, pieces.work[0]), int(pieces.ns.sum()), hotspot_of(context, pieces).place)


def host_functions(context: Context, pieces: Pieces, most: int = _FUNCTIONS_LISTED) -> tuple[HostFunction, ...]:
    """Add up pieces by their work and their place, the longest first. Those of which nothing is known are left out."""
    known = pieces.rows(is_known(pieces))
    if not len(known):
        return ()
    place = place_ids(context, known)
    totals = sum_by(place, known.ns, int(place.max()) + 1)
    parts = [known.rows(place == one) for one in np.argsort(-totals, kind="stable")[:most]]
    return tuple(host_function(context, part) for part in parts)


def host_summary(context: Context) -> HostSummary:
    pieces = critical_pieces(context)
    total = max(by_category(context.scope.pooled_path)["host_code"], int(pieces.ns.sum()))
    is_named = has_function(context, pieces) | ~np.isin(pieces.work, (Work.PROGRAM, Work.DISPATCH))
    by_work = sum_by(pieces.work, pieces.ns, len(Work))
    # The profile of a trace without stacks or operators leaves out the short stretches.
    by_work[Work.DISPATCH] += total - by_work.sum()
    longest_first = sorted(Work, key=lambda work: -by_work[work])
    return HostSummary(
        ns=total,
        named_ns=int(pieces.ns[is_named].sum()),
        samples=len(np.unique(pieces.sample[pieces.sample != NULL])),
        work={label_name(Work, work): int(by_work[work]) for work in longest_first if by_work[work]},
        functions=host_functions(context, pieces),
    )
