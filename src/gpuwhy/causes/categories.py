"""The categories that the time on a critical path can go to."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from gpuwhy.columns.arrays import distinct, is_among, translated
from gpuwhy.columns.types import Ids
from gpuwhy.platforms.collectives import is_collective
from gpuwhy.trace.tables.activities import Activities, ActivityKind


class Category(IntEnum):
    KERNEL = 0
    COMMUNICATION = 1
    COPY = 2
    MEMSET = 3
    HOST_FUNCTION = 4
    HOST_CODE = 5
    API = 6
    LATENCY = 7
    STARTUP = 8
    TRACING = 9
    UNEXPLAINED = 10


KERNEL_CATEGORIES = (Category.KERNEL, Category.COMMUNICATION)
ACTIVITY_CATEGORIES = (*KERNEL_CATEGORIES, Category.COPY, Category.MEMSET, Category.HOST_FUNCTION)
_OF_ACTIVITY = {
    ActivityKind.KERNEL: Category.KERNEL,
    ActivityKind.COPY: Category.COPY,
    ActivityKind.MEMSET: Category.MEMSET,
    ActivityKind.HOST_FUNCTION: Category.HOST_FUNCTION,
    ActivityKind.GRAPH: Category.KERNEL,
}


def categories_of(activities: Activities, strings: Sequence[str]) -> Ids:
    """Return the category of each activity. A kind from a later release counts as a kernel."""
    category = translated(activities.kind, _OF_ACTIVITY, Category.KERNEL)
    collectives = [name for name in distinct(activities.name) if is_collective(strings[name])]
    return np.where(is_among(activities.name, collectives), np.int8(Category.COMMUNICATION), category)
