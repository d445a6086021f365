"""Counts the launches of a merged file whose ranks cannot be told apart, since their ids collide."""

import numpy as np

from gpuwhy.columns.arrays import distinct, group_ids
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.roles import SUBMITS, role_of
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls


def repeated_launches(calls: Calls, activities: Activities) -> int:
    """Count the calls that repeat another's launch in name and correlation id, as in ranks merged under one pid."""
    if (np.diff(calls.correlation) > 0).all():
        return 0
    launches = calls.rows(np.isin(calls.correlation, activities.correlation) & (calls.correlation > 0))
    return len(launches) - len(distinct(group_ids(launches.process, launches.correlation, launches.name)))


def launches_of_idle_processes(calls: Calls, activities: Activities, strings: tuple[str, ...]) -> int:
    """Count the launches of processes that got no work, although there is work with their correlation ids.

    That is left of ranks whose events are interleaved, and whose GPUs all have one pid.
    """
    idle = calls.rows(~np.isin(calls.process, activities.process))
    launching = [name for name in distinct(idle.name) if name != NULL and role_of(strings[name]) in SUBMITS]
    launches = idle.rows(np.isin(idle.name, launching) & (idle.correlation > 0))
    return int(np.isin(launches.correlation, activities.correlation).sum())
