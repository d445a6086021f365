"""The join in which one row can match many."""

import numpy as np

from gpuwhy.columns.arrays import group_ids
from gpuwhy.columns.types import Keys, Rows


def matching_pairs(keys: tuple[Keys, ...], wanted: tuple[Keys, ...]) -> tuple[Rows, Rows]:
    """Pair each wanted tuple, in order, with every row that equals it. Return each pair's place and its row."""
    numbers = group_ids(*(np.concatenate(columns) for columns in zip(keys, wanted, strict=True)))
    key, wanted_key = np.split(numbers, [len(keys[0])])
    order = np.argsort(key, kind="stable")
    # The rows that equal wanted tuple i are `order[first[i] : first[i] + count[i]]`.
    first = np.searchsorted(key[order], wanted_key, "left")
    count = np.searchsorted(key[order], wanted_key, "right") - first
    place = np.repeat(np.arange(len(wanted_key)), count)
    first_pair = np.cumsum(count) - count
    return place, order[first[place] + np.arange(len(place)) - first_pair[place]]
