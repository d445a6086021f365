"""Context creation, module loading, compilation and first launches."""

import re

import numpy as np

from gpuwhy.causes.stalls import context_creations
from gpuwhy.columns.arrays import distinct, is_among, median
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import counted, duration

_TEXT = "It is paid once in a process. Warm up before timing, and keep the process alive."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(_TEXT, "start_timer(); step();", "step(); cudaDeviceSynchronize(); start_timer(); step();"),
    "torch": Advice(_TEXT, "start_timer(); step()", "step(); torch.cuda.synchronize(); start_timer(); step()"),
    "cupy": Advice(_TEXT, "start_timer(); step()", "step(); cupy.cuda.Device().synchronize(); start_timer(); step()"),
}


def detect(context: Context) -> Problem | None:
    graph, program, startup = context.graph, context.program, context.graph.startup
    cold = context.scope.calls & (startup > 0)
    calls = np.flatnonzero(cold)
    if not len(calls):
        return None
    creators = [
        name for name in distinct(program.calls.name[calls]) if re.match(r"cu(Init|\w*Ctx)", program.strings[name])
    ]
    creation = cold & (context_creations(program) | is_among(program.calls.name, creators))
    launches = program.is_launch
    first, loading = cold & launches & ~creation, cold & ~launches & ~creation
    parts = [
        f"{name} {duration(startup[rows].sum())}"
        for name, rows in (("context creation", creation), ("loading code", loading))
        if rows.any()
    ]
    if first.any():
        warm = graph.overhead[np.flatnonzero(launches & ~cold)]
        against = f", against {duration(median(warm))} warm" if len(warm) else ""
        count = counted(int(first.sum()), "first launch", "first launches")
        parts.append(f"{count} of {duration(graph.overhead[first].mean())}{against}")

    def edit(plan: Plan) -> None:
        plan.set_overheads(calls, plan.overheads(calls) - startup[calls])
        # In a blocking copy, it comes before the transfer.
        copies = calls[graph.blocks_on_copy[calls]]
        staging = plan.out_of(copies) & plan.into(graph.nodes.activity_start(program.own_activity[copies]))
        plan.shorten(staging, startup)

    evidence = "; ".join(parts)
    return Problem(
        title="Cold start",
        evidence=f"{evidence[0].upper()}{evidence[1:]}.",
        advice=_ADVICE,
        assumption="only the steady state matters",
        calls=calls,
        worst=int(calls[np.argmax(startup[calls])]),
        edit=edit,
        where="",
    )
