"""Context creation, module loading, compilation and first launches."""

import re
from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.startup import context_creations
from gpuwhy.columns.arrays import distinct, is_among, median
from gpuwhy.columns.types import Mask
from gpuwhy.findings.context import Context
from gpuwhy.findings.kind import Kind, Problem
from gpuwhy.findings.place import nowhere
from gpuwhy.findings.wording import Advice, Facts, Repeats, Wording
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import counted, duration

_CREATES_A_CONTEXT = re.compile(r"cu(Init|\w*Ctx)")
_ADVICE = Advice(
    "It is paid once in a process. Warm up before timing, and keep the process alive.",
    "start_timer(); step();",
    "step(); cudaDeviceSynchronize(); start_timer(); step();",
)


@dataclass(frozen=True)
class ColdStartFacts(Facts):
    """Start-up consists of creating contexts, loading code and first launches, whose times are totals.

    `first_launches_ns` includes what those launches would take when warm. `warm_launch_ns` is a typical other launch,
    or None if there is none.
    """

    context_creation_ns: int
    loading_ns: int
    first_launches: int
    first_launches_ns: int
    warm_launch_ns: int | None

    def wording(self, repeats: Repeats) -> Wording:
        parts = []
        if self.context_creation_ns:
            parts.append(f"context creation {duration(self.context_creation_ns)}")
        if self.loading_ns:
            parts.append(f"loading code {duration(self.loading_ns)}")
        if self.first_launches:
            count = counted(self.first_launches, "first launch", "first launches")
            against = "" if self.warm_launch_ns is None else f", against {duration(self.warm_launch_ns)} warm"
            parts.append(f"{count} of {duration(self.first_launches_ns / self.first_launches)}{against}")
        evidence = "; ".join(parts)
        return Wording(
            title="Cold start",
            evidence=f"{evidence[0].upper()}{evidence[1:]}.",
            assumption="only the steady state matters",
            advice=_ADVICE,
        )


def _facts(context: Context, is_cold: Mask) -> ColdStartFacts:
    graph = context.graph
    program = context.program
    functions = distinct(program.calls.name[is_cold])
    creators = [name for name in functions if _CREATES_A_CONTEXT.match(program.strings[name])]
    creates = is_cold & (context_creations(program) | is_among(program.calls.name, creators))
    is_launch = program.is_launch
    is_first_launch = is_cold & is_launch & ~creates
    warm = graph.overhead[np.flatnonzero(is_launch & ~is_cold)]
    return ColdStartFacts(
        context_creation_ns=int(graph.startup[creates].sum()),
        loading_ns=int(graph.startup[is_cold & ~is_launch & ~creates].sum()),
        first_launches=int(is_first_launch.sum()),
        first_launches_ns=int(graph.overhead[is_first_launch].sum()),
        warm_launch_ns=median(warm) if len(warm) else None,
    )


def detect(context: Context) -> Problem | None:
    graph = context.graph
    is_cold = context.scope.calls & (graph.startup > 0)
    calls = np.flatnonzero(is_cold)
    if not len(calls):
        return None

    def edit(plan: Plan) -> None:
        plan.set_overheads(calls, plan.overheads(calls) - graph.startup[calls])
        # In a blocking copy, start-up comes before the transfer.
        copies = calls[graph.blocks_on_copy[calls]]
        transfers = graph.nodes.activity_start(graph.program.own_activity[copies])
        plan.shorten(plan.out_of(graph.nodes.call_start(copies)) & plan.into(transfers), graph.startup)

    worst = int(calls[np.argmax(graph.startup[calls])])
    return Problem(facts=_facts(context, is_cold), calls=calls, worst=worst, edit=edit, locate=nowhere)


KIND = Kind(name="cold-start", facts=ColdStartFacts, detect=detect, is_always_listed=True, is_paid_once=True)
