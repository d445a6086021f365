"""The statistics that NVIDIA's tools print for each group of records."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuwhy.columns.arrays import order_by
from gpuwhy.columns.types import Floats, Ids, Integers


class Labelled(NamedTuple):
    """This is a column of labels: row i has the label `labels[ids[i]]`."""

    labels: list[str]
    ids: Ids

    def grouped(self) -> "Labelled":
        """Return the same column with each label that it uses listed once, so that its ids number the groups."""
        used = np.unique(self.ids).tolist()
        distinct = list(dict.fromkeys(self.labels[old] for old in used))
        group_of = {label: group for group, label in enumerate(distinct)}
        renumbered = np.zeros(len(self.labels), np.int64)
        renumbered[used] = [group_of[self.labels[old]] for old in used]
        return Labelled(distinct, renumbered[self.ids])


@dataclass(frozen=True)
class Spread:
    """Each column has one value for each group. `deviation` is the standard deviation of a sample."""

    count: Integers
    total: Integers
    mean: Floats
    median: Floats
    least: Integers
    most: Integers
    deviation: Floats


def spread(group: Ids, values: Integers, size: int) -> Spread:
    """Return the statistics of each of `size` groups. For an empty group, only the count and total mean anything."""
    count = np.bincount(group, minlength=size)
    total = np.zeros(size, np.int64)
    np.add.at(total, group, values)
    # The extra value keeps an empty last group in bounds.
    ordered = np.concatenate([values[order_by(group, values)], [0]])
    first = np.cumsum(count) - count
    mean = total / np.maximum(count, 1)
    squares = np.bincount(group, (values - mean[group]) ** 2, size)
    return Spread(
        count=count,
        total=total,
        mean=mean,
        median=(ordered[first + (count - 1) // 2] + ordered[first + count // 2]) / 2,
        least=ordered[first],
        most=ordered[first + count - 1],
        deviation=np.sqrt(squares / np.maximum(count - 1, 1)),
    )
