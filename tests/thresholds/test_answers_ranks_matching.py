"""When collectives with no sequence number are matched by their order. Times are microseconds."""

import numpy as np

from gpuwhy.answers.ranks.digest import Collectives
from gpuwhy.answers.ranks.matching import match
from gpuwhy.answers.ranks.series import CollectiveSeries
from gpuwhy.causes.categories import Category
from gpuwhy.columns.types import NULL


def rank(between_ends):
    """Return collectives that take 10 each, and whose ends lie this far apart."""
    end = 1000 * np.cumsum([100, *between_ends])
    return Collectives(
        series=[CollectiveSeries("allreduce", "world", None)],
        series_of=np.zeros(len(end), int),
        sequence=np.full(len(end), NULL),
        start=end - 10_000,
        end=end,
        lead_up=np.zeros((len(end), len(Category)), int),
    )


def are_matched(first, second):
    return match([rank(first), rank(second)]).by_order > 0


def test_members_leave_nearly_together():
    assert are_matched([1000], [1040])
    assert not are_matched([1000], [1200])


def test_clocks_may_drift_apart_over_a_long_step():
    assert are_matched([10_000_000], [10_000_600])
    assert not are_matched([10_000_000], [10_003_000])


def test_the_ranks_must_agree_on_nearly_every_step():
    assert are_matched([1000] * 20, [1000] * 19 + [2000])
    assert not are_matched([1000] * 20, [1000] * 14 + [2000] * 6)
