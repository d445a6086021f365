"""Allocating and freeing in a loop."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.columns.arrays import distinct
from gpuwhy.findings.context import Context
from gpuwhy.findings.kind import Kind, Problem
from gpuwhy.findings.wording import Advice, Facts, Repeats, Wording
from gpuwhy.platforms.roles import Role
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import duration

# Calls are in a loop if they come in this many different gaps between launches. This is a judgement: setting up and
# tidying up account for two.
_LOOP_TURNS: Threshold[int] = 3
_ADVICE = Advice(
    "Allocate once before the loop, or use cudaMallocAsync and cudaFreeAsync.",
    "for (...) { cudaMalloc(&p, n); use(p); cudaFree(p); }",
    "cudaMalloc(&p, n); for (...) { use(p); } cudaFree(p);",
)


@dataclass(frozen=True)
class AllocationFacts(Facts):
    """The `calls` allocate or free, and took `overhead_ns`. The `frees` among them also waited for `waiting_ns`."""

    calls: int
    overhead_ns: int
    frees: int
    waiting_ns: int

    def wording(self, repeats: Repeats) -> Wording:
        what = "allocated and freed" if self.frees else "allocated"
        evidence = f"A call takes {duration(self.overhead_ns / self.calls)} on average."
        if self.waiting_ns:
            evidence += f" Freeing also waits {duration(self.waiting_ns / self.frees)} for the GPU."
        return Wording(
            title=f"Memory is {what} in a loop ({repeats.often(self.calls, 'call')})",
            evidence=evidence,
            assumption="the buffers can be kept and used again",
            advice=_ADVICE,
        )


def detect(context: Context) -> Problem | None:
    graph = context.graph
    program = context.program
    calls = np.flatnonzero(context.amid_work & program.has_role(Role.ALLOCATE, Role.FREE) & (graph.startup == 0))
    if not len(calls):
        return None
    frees = calls[program.role[calls] == Role.FREE]
    # Without frees, a whole trace shows only a program's buffers being set up, or a pool growing.
    telling = frees if context.scope.kind == "trace" else calls
    turns = distinct(np.searchsorted(np.flatnonzero(program.gives_work), telling))
    facts = AllocationFacts(
        calls=len(calls),
        overhead_ns=int(graph.overhead[calls].sum()),
        frees=len(frees),
        waiting_ns=int(graph.waiting[frees].sum()),
    )
    return Problem(
        facts=facts,
        calls=calls,
        worst=context.longest(calls),
        edit=lambda plan: plan.remove_calls(calls),
        is_plausible=len(turns) >= _LOOP_TURNS,
    )


KIND = Kind(name="allocation", facts=AllocationFacts, detect=detect, removes_waits=True)
