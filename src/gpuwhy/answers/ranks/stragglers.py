"""Which ranks hold up the others in a job, and why."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuwhy.answers.ranks.digest import RankDigest
from gpuwhy.answers.ranks.matching import Matched
from gpuwhy.causes.categories import Category
from gpuwhy.columns.types import Mask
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


def stragglers_among(by_rank: dict[int, RankDigest], matched: Matched) -> tuple[Straggler, ...]:
    """Return the stragglers, the worst first. `by_rank` and `matched` must have the ranks in the same order."""
    ranks = list(by_rank)
    digests = list(by_rank.values())
    is_blamed = _to_blame(digests, matched)
    worst_first = np.argsort(-matched.held_up, kind="stable").tolist()
    return tuple(
        _straggler(ranks[position], position, digests, matched) for position in worst_first if is_blamed[position]
    )


def _to_blame(digests: Sequence[RankDigest], matched: Matched) -> Mask:
    """Tell for each rank whether it is a straggler. Some rank is always last, so ranks that take turns are not."""
    matters = matched.held_up > [WORTH_FIXING * digest.report.wall_ns for digest in digests]
    share = matched.held_up / max(matched.held_up.sum(), 1)
    stands_out = (share >= _NEARLY_ALL_WAITING) | ((share >= _MUCH_WAITING) & _is_last_too_often(matched))
    is_blamed: Mask = matters & stands_out
    return is_blamed


def _is_last_too_often(matched: Matched) -> Mask:
    chance = 1 / max(int(np.count_nonzero(matched.count)), 1)
    expected = matched.count * chance
    deviation = np.sqrt(expected * (1 - chance))  # The count is binomial if the ranks take turns at random.
    is_too_often: Mask = matched.came_last > expected + _DEVIATIONS_ABOVE_CHANCE * deviation
    return is_too_often


def _straggler(rank: int, position: int, digests: Sequence[RankDigest], matched: Matched) -> Straggler:
    held_up = int(matched.held_up[position])
    cause = Category(int(matched.excess[position].argmax()))
    excess = int(matched.excess[position, cause])
    if excess < _CAUSE_SHARE * held_up or cause == Category.UNEXPLAINED:
        return Straggler(rank, held_up, cause=None, cause_ns=0, where=None)
    return Straggler(rank, held_up, cause.name.lower(), excess, _where(cause, digests[position], digests))


def _where(cause: Category, straggler: RankDigest, digests: Sequence[RankDigest]) -> str | None:
    """Return the straggler's host code, or the activity in which it most exceeds the median of the other ranks."""
    if cause == Category.HOST_CODE:
        return straggler.lead_up_host_place
    if cause not in _NAMED_CATEGORIES:
        return None

    def excess_in(name: str) -> float:
        usual = statistics.median(other.lead_up_work.get(name, 0) for other in digests if other is not straggler)
        return straggler.lead_up_work[name] - usual

    return max(straggler.lead_up_work, key=excess_in, default=None)
