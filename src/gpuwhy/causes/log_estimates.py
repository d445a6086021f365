"""What the totals of a summary log imply about its calls: which waited, and which started CUDA."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gpuwhy.columns.arrays import distinct, group_ids, max_by, min_by, sum_by
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.roles import SYNCS, Role, role_of
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.totals import TotalKind, Totals

_STARTUP_NS = 20_000_000  # creating a context takes longer, and an ordinary call does not
_CALL_COST_NS = 10_000
_NEARLY_EQUAL = 0.1
_WAITERS = (*SYNCS, Role.COPY, Role.ASYNC_COPY, Role.FREE)


@dataclass(frozen=True)
class CallEstimate:
    """Parts of a function's total. Where `doubt` is set, the waiting could as well be start-up."""

    transfer_ns: int
    waiting_ns: int
    startup_ns: int
    doubt: Literal["startup", "no_gpu_rows"] | None


def run_names(trace: Trace) -> list[str]:
    runs = distinct(trace[Totals].run)
    return [f"run {number}" for number in runs] if len(runs) > 1 else []


def totals_in(trace: Trace, range_name: str | None) -> Totals:
    if range_name is None:
        return trace[Totals]
    if range_name not in (names := run_names(trace)):
        choice = f"Try '{names[0]}' to '{names[-1]}'." if names else "Leave out --range."
        raise GpuwhyError(f"A summary log has no range '{range_name}'. {choice}")
    return trace[Totals].rows(trace[Totals].run == int(range_name.split()[1]))


def merged(totals: Totals) -> Totals:
    """One row for each name, longest first."""
    group = group_ids(totals.kind, totals.name)
    size = int(group.max(initial=NULL)) + 1
    rows = Totals.of(
        kind=max_by(group, totals.kind, size),
        name=max_by(group, totals.name, size),
        count=sum_by(group, totals.count, size),
        total=sum_by(group, totals.total, size),
        shortest=min_by(group, totals.shortest, size),
        longest=max_by(group, totals.longest, size),
    )
    return rows.rows(np.argsort(-rows.total, kind="stable"))


def estimate_calls(trace: Trace, totals: Totals) -> dict[str, CallEstimate]:
    """By function. Each run starts CUDA once, and its calls can wait only for its own work."""
    estimates: dict[str, CallEstimate] = {}
    for run in distinct(totals.run):
        for name, new in _estimate_run(trace, totals.rows(totals.run == run)).items():
            old = estimates.get(name, CallEstimate(0, 0, 0, None))
            sums = (getattr(old, part) + getattr(new, part) for part in ("transfer_ns", "waiting_ns", "startup_ns"))
            transfer, waiting, startup = sums
            estimates[name] = CallEstimate(transfer, waiting, startup, old.doubt or new.doubt)
    return estimates


def _transfers(trace: Trace, totals: Totals, functions: list[str], time: list[int]) -> list[int]:
    """Shares each kind of copy among the blocking functions that can have made it, by their numbers of calls."""
    calls, copies = totals.rows(totals.kind == TotalKind.CALL), totals.rows(totals.kind == TotalKind.COPY)
    roles, transfer = [role_of(name) for name in functions], np.zeros(len(functions))
    for name, total in zip(copies.name.tolist(), copies.total.tolist(), strict=True):
        ends = trace.strings[name].removeprefix("memcpy ")
        fits = [
            role in (Role.COPY, Role.ASYNC_COPY) and _can_copy(f, ends)
            for f, role in zip(functions, roles, strict=True)
        ]
        weight = calls.count * np.array(fits, bool)
        if ends in ("HtoD", "DtoH", "PtoP", "HtoH", "memcpy") and weight.any():
            transfer += total * weight / weight.sum()
    # An asynchronous copy that takes less time than its transfers did not wait for them.
    return [
        min(round(part), total) if role == Role.COPY or total >= part else 0
        for part, total, role in zip(transfer.tolist(), time, roles, strict=True)
    ]


def _can_copy(function: str, ends: str) -> bool:
    stated = {"HtoD": "HtoD", "ToSymbol": "HtoD", "DtoH": "DtoH", "FromSymbol": "DtoH", "DtoD": "DtoD", "Peer": "PtoP"}
    return all(direction == ends for word, direction in stated.items() if word in function)


def _estimate_run(trace: Trace, totals: Totals) -> dict[str, CallEstimate]:
    calls = totals.rows(totals.kind == TotalKind.CALL)
    functions, time = [trace.strings[name] for name in calls.name], calls.total.tolist()
    roles, transfer = [role_of(name) for name in functions], _transfers(trace, totals, functions, time)
    has_gpu_rows = bool((totals.kind != TotalKind.CALL).any())
    # What some call can still have waited for: GPU time that is no call's own transfer.
    unclaimed = max(int(totals.total[totals.kind != TotalKind.CALL].sum()) - sum(transfer), 0)
    all_gpu_time = unclaimed + sum(transfer)

    longest = np.where(calls.count == 1, calls.total, calls.longest)
    cannot_wait_so_long = [
        r not in _WAITERS or (has_gpu_rows and t > 1.5 * all_gpu_time) for r, t in zip(roles, longest, strict=True)
    ]
    candidates = np.where(np.array(cannot_wait_so_long, bool) & (longest >= _STARTUP_NS), longest, 0)
    first = int(candidates.argmax()) if candidates.any() else None
    startup = [int(longest[row]) if row == first else 0 for row in range(len(calls))]

    estimates = {}
    # A sync does nothing but wait, so it has the first claim.
    for row in sorted(
        range(len(calls)), key=lambda row: (roles[row] not in SYNCS, roles[row] == Role.FREE, -time[row])
    ):
        excess = max(time[row] - transfer[row] - startup[row] - _CALL_COST_NS * int(calls.count[row]), 0)
        waiting = min(excess, unclaimed) if roles[row] in _WAITERS else 0
        doubt: Literal["startup", "no_gpu_rows"] | None = None
        if roles[row] in _WAITERS and not has_gpu_rows:
            waiting, doubt = excess * (roles[row] in SYNCS), None if roles[row] in SYNCS else "no_gpu_rows"
        elif roles[row] in _WAITERS and roles[row] not in SYNCS and first is None:
            is_one_long_call = longest[row] >= max(_STARTUP_NS, excess / 2) and 2 * excess > time[row]
            doubt = "startup" if is_one_long_call and abs(excess - unclaimed) > _NEARLY_EQUAL * excess else None
        unclaimed -= min(waiting, unclaimed)
        estimates[functions[row]] = CallEstimate(transfer[row], waiting, startup[row], doubt)
    return estimates
