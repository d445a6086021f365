"""Moves a GPU's times onto the host's clock where the two contradict cause and effect."""

from dataclasses import replace

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, distinct, group_ids, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import CLOCK_SKEW_NS, LATENCY_LIMIT_NS, LAUNCH_LATENCY_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Direction

_WINDOWS = 32  # clocks drift, so the offset is measured along the trace
_WITNESSES = 3  # one bad record must not move all the others
_FAR = 2**61


def realigned(program: Program) -> Trace | None:
    """None where the clocks agree, or where no offset would make them."""
    activities = program.activities
    at_least = np.where(program.launcher == NULL, -_FAR, take(program.calls.start, program.launcher) - activities.start)
    at_most = _room_before_waits(program)
    contradicts = (at_least > CLOCK_SKEW_NS) | (at_most < -CLOCK_SKEW_NS)
    if not contradicts.any():
        return None
    shift, clock = np.zeros(len(activities), np.int64), group_ids(activities.process, activities.device)
    for one in distinct(clock[contradicts]):
        rows = np.flatnonzero(clock == one)
        shift[rows] = _offsets(activities.start[rows], at_least[rows], at_most[rows])
    if not shift.any():
        return None
    moved = replace(activities, start=activities.start + shift, end=activities.end + shift)
    earliest = min(int(moved.start.min()), 0)
    trace = program.trace
    if earliest < 0:  # times count from 0
        moved = replace(moved, start=np.maximum(moved.start, 0), end=np.maximum(moved.end, 0))
    damage = {**trace.damage, "clock-offset": int(np.count_nonzero(shift))}
    return replace(trace, damage=damage).with_tables(moved.rows(np.argsort(moved.start, kind="stable")))


def _room_before_waits(program: Program) -> Array:
    """Per activity: how much later it could have ended, given a call that surely waited for it."""
    calls, activities = program.calls, program.activities
    usable = (calls.result <= 0) & ~program.captured
    syncs = np.flatnonzero(program.has_role(Role.DEVICE_SYNC))
    sender = program.last_among(np.flatnonzero(program.gives_work), syncs)
    is_download = program.per_call(activities.direction) == Direction.DOWNLOAD
    downloads = np.flatnonzero(program.has_role(Role.COPY) & is_download)
    waits = np.concatenate([syncs, downloads])
    awaited = take(program.own_activity, np.concatenate([sender, downloads]))
    # A sync that does not name its device may have been for another.
    one_device = len(distinct(activities.device)) == 1
    sure = (awaited != NULL) & usable[waits] & (one_device | (calls.device[waits] == take(activities.device, awaited)))
    room = np.full(len(activities), _FAR)
    np.minimum.at(room, awaited[sure], calls.end[waits[sure]] - activities.end[awaited[sure]])
    return room


def _offsets(start: Array, at_least: Array, at_most: Array) -> Array:
    times, offsets = [], []
    windows = min(_WINDOWS, max(len(start) // (4 * _WITNESSES), 1))
    for rows in np.array_split(np.arange(len(start)), windows):
        low, high = _agreed(at_least[rows]), -_agreed(-at_most[rows])
        # Where work queues up and nothing waits for it, the window says nothing about the clock.
        if low <= high and (low > -LATENCY_LIMIT_NS or high < LATENCY_LIMIT_NS):
            times.append(start[rows[len(rows) // 2]])
            offsets.append(min(low + LAUNCH_LATENCY_NS, high) if low > 0 else min(high, 0))
    if max(map(abs, offsets), default=0) <= CLOCK_SKEW_NS:
        return np.zeros(len(start), np.int64)
    return np.round(np.interp(start, times, offsets)).astype(np.int64)


def _agreed(bounds: Array) -> int:
    """The highest bound that several records reach."""
    known = np.sort(bounds[bounds > -_FAR])
    return int(known[-_WITNESSES]) if len(known) >= _WITNESSES else -_FAR
