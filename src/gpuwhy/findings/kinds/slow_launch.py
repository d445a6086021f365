"""Launches that are slower than their peers, grouped by what came just before them."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from gpuwhy.columns.arrays import Array, distinct, first_at_or_after, group_ids, median, median_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Problem
from gpuwhy.findings.dispatch import program_work
from gpuwhy.platforms.latencies import SMALL_COPY_BYTES
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.support.units import duration, listed
from gpuwhy.trace.tables.activities import Memory

_SLOWER = 1.5
_NOTICEABLE_NS = 2_000
_SMALLEST_GROUP = 3


class _Before(IntFlag):
    ALLOCATION = 1
    PAGEABLE_COPY = 2
    WAIT = 4
    HOST_WORK = 8


_NAMES = {
    _Before.ALLOCATION: "an allocation",
    _Before.PAGEABLE_COPY: "a pageable copy",
    _Before.WAIT: "a wait for the GPU",
    _Before.HOST_WORK: "a stretch of host code",
}
_EXPERIMENTS = {
    _Before.ALLOCATION: "allocate before the loop",
    _Before.PAGEABLE_COPY: "copy from pinned memory",
    _Before.WAIT: "leave out the wait",
    _Before.HOST_WORK: "leave out the host code",
}
_CODE = {
    _Before.ALLOCATION: ("for (...) { allocate(); launch(); }", "allocate(); for (...) { launch(); }"),
    _Before.PAGEABLE_COPY: ("upload(pageable); launch();", "upload(pinned); launch();"),
    _Before.WAIT: ("synchronize(); launch();", "launch();"),
    _Before.HOST_WORK: ("prepare(); launch();", "launch(); prepare_next();"),
}


@dataclass(frozen=True)
class LaunchGroup:
    """The launches with the same things before them. `usual_ns` is what they take with nothing before."""

    after: str
    count: int
    typical_ns: int
    usual_ns: int
    is_slow: bool


@dataclass(frozen=True)
class _Group:
    before: _Before
    launches: Array
    usual: Array
    summary: LaunchGroup


def _what_came_before(context: Context, launches: Array) -> Array:
    """Per launch: what its thread did since the launch before."""
    program = context.program
    large = (program.host_memory == Memory.PAGEABLE) & (program.activities.bytes > SMALL_COPY_BYTES)
    suspects = {
        _Before.ALLOCATION: program.has_role(Role.ALLOCATE, Role.FREE),
        _Before.PAGEABLE_COPY: program.per_call(large, False),
        _Before.WAIT: program.has_role(*SYNCS) | (context.graph.waiting > 0) & ~program.has_role(Role.LAUNCH),
        _Before.HOST_WORK: program_work(context) > 0,
    }
    before = np.zeros(len(launches), np.int8)
    for flag, mask in suspects.items():
        calls = np.flatnonzero(mask)
        following = first_at_or_after(take(program.thread, launches), launches, program.thread[calls], calls)
        before[following[following != NULL]] |= int(flag)
    return before


def _groups(context: Context, wanted: Array) -> list[_Group]:
    """The slow ones first, and of those the costliest."""
    graph, program = context.graph, context.program
    launches = np.flatnonzero(program.has_role(Role.LAUNCH) & program.gives_work)
    before = _what_came_before(context, launches)
    clean = ((graph.startup == 0) & (graph.waiting == 0))[launches]
    control, suspected = np.flatnonzero(clean & (before == 0)), np.flatnonzero(clean & (before != 0) & wanted[launches])
    if min(len(control), len(suspected)) < _SMALLEST_GROUP:
        return []
    names = take(program.calls.name, launches), take(program.activities.name, take(program.own_activity, launches))
    kernel, controls = group_ids(*names), graph.overhead[launches[control]]
    usual = median_by(take(kernel, control), controls, int(kernel.max()) + 1)[kernel[suspected]]
    if (usual == NULL).any():
        usual[usual == NULL] = median(controls)
    launches, before = launches[suspected], before[suspected]

    groups = []
    for flags in distinct(before):
        if (rows := before == flags).sum() >= _SMALLEST_GROUP:
            theirs, ours = median(usual[rows]), median(graph.overhead[launches[rows]])
            is_slow = ours >= _SLOWER * theirs and ours - theirs >= _NOTICEABLE_NS
            after = listed([name for flag, name in _NAMES.items() if flag & int(flags)])
            summary = LaunchGroup(after, int(rows.sum()), ours, theirs, is_slow)
            groups.append(_Group(_Before(int(flags)), launches[rows], usual[rows], summary))
    return sorted(
        groups, key=lambda g: (not g.summary.is_slow, g.summary.count * (g.summary.usual_ns - g.summary.typical_ns))
    )


def _suspects(groups: list[_Group]) -> list[_Before]:
    """For the first group. A suspect is cleared only by a group that has it and is not slow."""
    present = [flag for flag in _Before if flag in groups[0].before]
    return [flag for flag in present if not any(flag in g.before and not g.summary.is_slow for g in groups)] or present


def _verdict(suspects: list[_Before]) -> str:
    if len(suspects) == 1:
        return f"They wait for nothing; {_NAMES[suspects[0]]} probably leaves the CPU's caches cold."
    known = _Before.ALLOCATION in suspects and _Before.PAGEABLE_COPY in suspects
    hint = " In controlled runs a large copy through the CPU does this, and an allocation hardly does." if known else ""
    experiments = "; ".join(_EXPERIMENTS[flag] for flag in suspects)
    return f"This trace cannot tell which is to blame.{hint} Try one at a time: {experiments}."


def launch_groups(context: Context, calls: Array) -> tuple[tuple[LaunchGroup, ...], str | None]:
    """The groups among some calls, and the verdict on the first if it is slow."""
    groups = _groups(context, calls)
    is_slow = groups and groups[0].summary.is_slow
    return tuple(group.summary for group in groups), _verdict(_suspects(groups)) if is_slow else None


def slow_launches(context: Context) -> Array:
    """Per call: it is in a slow group, and is itself slower than usual."""
    slow = np.zeros(len(context.program.calls), bool)
    for group in (group for group in _groups(context, context.calls) if group.summary.is_slow):
        slow[group.launches] = context.graph.overhead[group.launches] >= _SLOWER * group.usual
    return slow


def detect(context: Context) -> Problem | None:
    groups = _groups(context, context.calls)
    slow = [group for group in groups if group.summary.is_slow]
    if not slow:
        return None
    launches = np.concatenate([group.launches for group in slow])
    excess = np.maximum(context.graph.overhead[launches] - np.concatenate([group.usual for group in slow]), 0)
    worst, suspects = slow[0].summary, _suspects(groups)
    likeliest = _Before.PAGEABLE_COPY if _Before.PAGEABLE_COPY in suspects else suspects[0]
    return Problem(
        title="Slow launches",
        evidence=f"{worst.count:,} after {worst.after} take {duration(worst.typical_ns)}, "
        f"against {duration(worst.usual_ns)} with nothing before.",
        advice={"cuda": Advice(_verdict(suspects), *_CODE[likeliest])},
        assumption="they would take what the same launches take with nothing before them",
        calls=slow[0].launches,
        worst=context.longest(slow[0].launches),
        edit=lambda plan: plan.set_overheads(launches, plan.overheads(launches) - excess),
    )
