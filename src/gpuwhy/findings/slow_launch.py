"""Launches that are slower than their peers, grouped by what came just before them."""

from dataclasses import dataclass
from enum import IntFlag

import numpy as np

from gpuwhy.causes.limits import SMALL_COPY_BYTES
from gpuwhy.findings.case import Advice, Case, Problem
from gpuwhy.findings.dispatch import program_work
from gpuwhy.replay.plan import Plan
from gpuwhy.trace.arrays import NULL, Array, first_at_or_after, group_ids, median, median_by, take
from gpuwhy.trace.roles import SYNCS, Role
from gpuwhy.trace.schema import Memory
from gpuwhy.trace.units import counted, duration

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


@dataclass(frozen=True)
class _Group:
    before: _Before
    launches: Array
    usual: Array  # per launch: what the same launch takes with nothing before it


def _what_came_before(case: Case, launches: Array) -> Array:
    """Per launch: what its thread did since the launch before."""
    program = case.program
    large = (program.host_memory() == Memory.PAGEABLE) & (program.activities.bytes > SMALL_COPY_BYTES)
    suspects = {
        _Before.ALLOCATION: program.has_role(Role.ALLOCATE, Role.FREE),
        _Before.PAGEABLE_COPY: program.per_call(large, False),
        _Before.WAIT: program.has_role(*SYNCS) | (case.graph.waiting > 0) & ~program.has_role(Role.LAUNCH),
        _Before.HOST_WORK: program_work(case) > 0,
    }
    before = np.zeros(len(launches), np.int64)
    for flag, mask in suspects.items():
        calls = np.flatnonzero(mask)
        following = first_at_or_after(program.thread[launches], launches, program.thread[calls], calls)
        before[following[following != NULL]] |= flag
    return before


def _groups(case: Case) -> tuple[list[_Group], list[_Group]]:
    """The slow groups, costliest first, and the others."""
    graph, program = case.graph, case.program
    launches = np.flatnonzero(program.has_role(Role.LAUNCH) & (program.own_activity != NULL))
    before = _what_came_before(case, launches)
    clean = (graph.startup[launches] == 0) & (graph.waiting[launches] == 0)
    control, length = clean & (before == 0), graph.overhead[launches]
    kernel = group_ids(program.calls.name[launches], program.per_call(program.activities.name)[launches])
    of_kernel = median_by(kernel[control], length[control], len(launches))[kernel]
    usual = np.where(of_kernel == NULL, median(length[control]), of_kernel)

    slow: list[_Group] = []
    others: list[_Group] = []
    for flags in np.unique(before[before > 0]) if control.sum() >= _SMALLEST_GROUP else ():
        rows = clean & (before == flags) & case.calls[launches]
        if rows.sum() >= _SMALLEST_GROUP:
            theirs, ours = median(usual[rows]), median(length[rows])
            is_slow = ours >= _SLOWER * theirs and ours - theirs >= _NOTICEABLE_NS
            (slow if is_slow else others).append(_Group(_Before(int(flags)), launches[rows], usual[rows]))
    return sorted(slow, key=lambda group: int((group.usual - graph.overhead[group.launches]).sum())), others


def _verdict(group: _Group, harmless: list[_Group]) -> str:
    """A suspect is cleared only by a group that has it and is not slow."""
    present = [flag for flag in _Before if flag in group.before]
    suspects = [flag for flag in present if not any(flag in other.before for other in harmless)] or present
    if len(suspects) == 1:
        return f"Nothing waits here; {_NAMES[suspects[0]]} probably leaves the CPU's caches cold."
    hint = " A large copy through the CPU is known to do this, and an allocation alone hardly does."
    known = _Before.ALLOCATION in suspects and _Before.PAGEABLE_COPY in suspects
    experiments = "; ".join(_EXPERIMENTS[flag] for flag in suspects)
    return f"This trace cannot separate them.{hint if known else ''} To tell, try one at a time: {experiments}."


def detect(case: Case) -> Problem | None:
    slow, harmless = _groups(case)
    if not slow:
        return None
    launches, usual = (np.concatenate([getattr(group, name) for group in slow]) for name in ("launches", "usual"))

    def edit(plan: Plan) -> None:
        excess = np.maximum(take(case.graph.overhead, launches) - usual, 0)
        plan.set_overheads(launches, plan.overheads(launches) - excess)

    def described(group: _Group) -> str:
        names = " and ".join(name for flag, name in _NAMES.items() if flag in group.before)
        typical = duration(median(case.graph.overhead[group.launches]))
        return f"{counted(len(group.launches), 'launch', 'launches')} after {names} take {typical}"

    first = next(flag for flag in (_Before.PAGEABLE_COPY, *_Before) if flag in slow[0].before)
    return Problem(
        title="Some launches are slower than their peers",
        evidence=f"{'; '.join(map(described, slow[:2]))}; with nothing before, {duration(median(slow[0].usual))}.",
        advice={
            "cuda": Advice(
                _verdict(slow[0], harmless), f"// {_NAMES[first]}, then the launch", f"// {_EXPERIMENTS[first]}"
            )
        },
        assumption="they would take what the same launches take with nothing before them",
        calls=slow[0].launches,
        worst=case.longest(slow[0].launches),
        edit=edit,
    )
