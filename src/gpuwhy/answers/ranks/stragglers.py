"""Which ranks hold up the others in a job, all along or only at the start, and why."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuwhy.answers.ranks.digest import LeadUpPlaces, RankDigest
from gpuwhy.answers.ranks.matching import Matched
from gpuwhy.causes.categories import Category
from gpuwhy.columns.types import Integers, Mask, Times
from gpuwhy.findings.finding import WORTH_FIXING
from gpuwhy.support.thresholds import Threshold

# A rank that causes this share of all waiting is a straggler, even if it was last only once. This is a judgement.
_NEARLY_ALL_WAITING: Threshold[float] = 0.9
# A rank that causes this share is a straggler if it is also last too often. This is a judgement, which lets up to five
# ranks share the blame.
_MUCH_WAITING: Threshold[float] = 0.2
# A rank is last too often if its count is this many standard deviations above chance. This is a judgement, stricter
# than the customary three because every rank of a job is put to the test.
_DEVIATIONS_ABOVE_CHANCE: Threshold[float] = 3.5
# A category is the cause if its excess is this share of the time that the others waited. This is a judgement: with
# less, the delay is spread thin or lies outside the trace.
_CAUSE_SHARE: Threshold[float] = 0.25
# A rank started late if it holds the others up this many times longer at its first collective than at any later one.
# This is a judgement: a steady straggler is about as late in every step, and cold start adds a little to the first.
_LATE_START_FACTOR: Threshold[int] = 3
_NAMED_CATEGORIES = (Category.KERNEL, Category.COPY, Category.MEMSET)


@dataclass(frozen=True)
class Straggler:
    """A straggler is a rank for which the others wait, for `held_up_ns` each on average.

    On its way to the collectives at which it was last, it spent `cause_ns` more than they did in the category `cause`.
    `where` names the activity or the host code. `cause` and `where` are None if the trace does not show them.
    """

    rank: int
    held_up_ns: int
    cause: str | None
    cause_ns: int
    where: str | None


class Blame(NamedTuple):
    """Both lists have the worst first. A late start is a delay at the first collective that does not come again."""

    stragglers: tuple[Straggler, ...]
    late_starts: tuple[Straggler, ...]


def blame_among(by_rank: dict[int, RankDigest], matched: Matched) -> Blame:
    """Name the ranks that others wait for. `by_rank` and `matched` must have the ranks in the same order."""
    digests = by_rank.values()
    first, later = matched.first, matched.later
    notable = WORTH_FIXING * np.array([digest.report.wall_ns for digest in digests])
    started_late = first.held_up > _LATE_START_FACTOR * later.worst
    held_up = later.held_up + first.held_up * ~started_late
    came_last = later.came_last + first.came_last * ~started_late
    is_straggler = (held_up > notable) & _stands_out(held_up, came_last, matched.count)

    def named(is_blamed: Mask, held_up: Times, excess: Times, places: list[LeadUpPlaces]) -> tuple[Straggler, ...]:
        ranks = list(by_rank)
        worst_first = [position for position in np.argsort(-held_up, kind="stable").tolist() if is_blamed[position]]
        return tuple(_straggler(ranks[at], int(held_up[at]), excess[at], places[at], places) for at in worst_first)

    is_late_start = started_late & (first.held_up > notable)
    return Blame(
        stragglers=named(is_straggler, held_up, later.excess, [digest.later_lead_ups for digest in digests]),
        late_starts=named(is_late_start, first.held_up, first.excess, [digest.first_lead_up for digest in digests]),
    )


def _stands_out(held_up: Times, came_last: Integers, matched: Integers) -> Mask:
    """Tell for each rank whether it is to blame for the waiting. Some rank is always last, so taking turns is not."""
    share = held_up / max(held_up.sum(), 1)
    chance = 1 / max(int(np.count_nonzero(matched)), 1)
    expected = matched * chance
    deviation = np.sqrt(expected * (1 - chance))  # The count is binomial if the ranks take turns at random.
    is_last_too_often = came_last > expected + _DEVIATIONS_ABOVE_CHANCE * deviation
    stands_out: Mask = (share >= _NEARLY_ALL_WAITING) | ((share >= _MUCH_WAITING) & is_last_too_often)
    return stands_out


def _straggler(
    rank: int, held_up: int, excess: Times, own: LeadUpPlaces, everyone: Sequence[LeadUpPlaces]
) -> Straggler:
    cause = Category(int(excess.argmax()))
    cause_ns = int(excess[cause])
    if cause_ns < _CAUSE_SHARE * held_up or cause == Category.UNEXPLAINED:
        return Straggler(rank, held_up, cause=None, cause_ns=0, where=None)
    return Straggler(rank, held_up, cause.name.lower(), cause_ns, _where(cause, own, everyone))


def _where(cause: Category, straggler: LeadUpPlaces, everyone: Sequence[LeadUpPlaces]) -> str | None:
    """Return the straggler's host code, or the activity in which it most exceeds the median of the other ranks."""
    if cause == Category.HOST_CODE:
        return straggler.host_place
    if cause not in _NAMED_CATEGORIES:
        return None

    def excess_in(name: str) -> float:
        usual = statistics.median(other.work.get(name, 0) for other in everyone if other is not straggler)
        return straggler.work[name] - usual

    return max(straggler.work, key=excess_in, default=None)
