"""Finds the same collective on several ranks, and splits it into transfer and waiting, without comparing clocks.

The members of a collective leave it together, so the one that spent the least time in it came last.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from gpuwhy.answers.ranks.digest import Collectives, Series
from gpuwhy.causes.categories import Category
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.types import NULL

_JITTER_NS = 50_000
_DRIFT = 1e-4  # of one clock against another
_AGREEING_SHARE = 0.9

# For each rank that has it, its rows in one series
Members = dict[int, Array]


@dataclass
class Matched:
    """The arrays have an entry for each rank."""

    count: Array
    waiting: Array
    transfer: Array
    came_last: Array
    held_up: Array  # how long the others waited for it, on average
    excess: Array  # by category: how much longer its way to those collectives was than the others'
    by_sequence: int = field(default=0, kw_only=True)
    by_order: int = field(default=0, kw_only=True)


def match(ranks: Sequence[Collectives]) -> Matched:
    matched = Matched(*(np.zeros(shape, np.int64) for shape in [*[(len(ranks),)] * 5, (len(ranks), len(Category))]))
    series: dict[tuple[Series, bool], Members] = defaultdict(dict)
    for number, rank in enumerate(ranks):
        for index, name in enumerate(rank.series):
            for is_numbered in (True, False):
                if len(rows := np.flatnonzero((rank.series_of == index) & ((rank.sequence != NULL) == is_numbered))):
                    series[name, is_numbered][number] = rows
    in_order: dict[tuple[str, str, tuple[int, ...]], list[Members]] = defaultdict(list)
    for ((operation, among, _), is_numbered), members in series.items():
        if is_numbered:
            for alike in _by_sequence(ranks, members):
                matched.by_sequence += _split(ranks, alike, matched)
        else:
            usual = Counter(map(len, members.values())).most_common(1)[0][0]
            alike = {number: rows for number, rows in members.items() if len(rows) == usual}
            in_order[operation, among, tuple(alike)].append(alike)
    for (_, _, numbers), steps in in_order.items():
        alike = {number: np.concatenate([step[number] for step in steps]) for number in numbers}
        if _leave_together(ranks, alike):
            matched.by_order += _split(ranks, alike, matched)
    return matched


def _by_sequence(ranks: Sequence[Collectives], members: Members) -> Iterator[Members]:
    """Ranks may have recorded different stretches, so there is a part for each set of ranks that share numbers."""
    numbers = np.unique(np.concatenate([ranks[number].sequence[rows] for number, rows in members.items()]))
    table = np.full((len(members), len(numbers)), NULL)
    for line, (number, rows) in zip(table, members.items(), strict=True):
        place = np.searchsorted(numbers, ranks[number].sequence[rows])
        line[place] = np.where(np.bincount(place)[place] == 1, rows, NULL)  # a number on two kernels is no one's
    patterns, pattern_of = np.unique(table != NULL, axis=1, return_inverse=True)
    for index, present in enumerate(patterns.T):
        columns = table[:, pattern_of.ravel() == index]
        yield {number: rows for number, rows, has in zip(members, columns, present, strict=True) if has}


def _gathered(ranks: Sequence[Collectives], members: Members, column: str) -> Array:
    return np.stack([getattr(ranks[number], column)[rows] for number, rows in members.items()])


def _leave_together(ranks: Sequence[Collectives], members: Members) -> bool:
    """If so, the time from one's end to the next one's is the same on every rank, whatever its clock reads."""
    start, end = _gathered(ranks, members, "start"), _gathered(ranks, members, "end")
    if min(end.shape) < 2:
        return False
    transfer, between = (end - start).min(axis=0), np.diff(end, axis=1)
    allowed = (transfer[1:] + transfer[:-1]) / 2 + _JITTER_NS + _DRIFT * np.abs(between[0])
    return bool((np.ptp(between, axis=0) <= allowed).mean() >= _AGREEING_SHARE)


def _split(ranks: Sequence[Collectives], members: Members, matched: Matched) -> int:
    if len(members) < 2:
        return 0
    numbers = np.array(list(members))
    length = _gathered(ranks, members, "end") - _gathered(ranks, members, "start")
    last, transfer = length.argmin(axis=0), length.min(axis=0)
    waiting = length - transfer
    matched.count[numbers] += len(transfer)
    matched.transfer[numbers] += transfer.sum()
    matched.waiting[numbers] += waiting.sum(axis=1)
    np.add.at(matched.came_last, numbers[last], waiting.any(axis=0))
    np.add.at(matched.held_up, numbers[last], waiting.sum(axis=0) // (len(numbers) - 1))
    lead_up = _gathered(ranks, members, "lead_up")
    own = lead_up[last, np.arange(len(last))]
    np.add.at(matched.excess, numbers[last], own - (lead_up.sum(axis=0) - own) // (len(numbers) - 1))
    return len(transfer)
