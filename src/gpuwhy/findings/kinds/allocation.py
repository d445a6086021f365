"""Allocating and freeing in a loop."""

import numpy as np

from gpuwhy.columns.arrays import distinct
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.platforms.roles import Role
from gpuwhy.support.units import duration

_LOOP_TURNS = 3
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Allocate once before the loop, or use cudaMallocAsync and cudaFreeAsync.",
        "for (...) { cudaMalloc(&p, n); use(p); cudaFree(p); }",
        "cudaMalloc(&p, n); for (...) { use(p); } cudaFree(p);",
    ),
    "torch": Advice(
        "Let the caching allocator keep its memory. "
        "For varying shapes, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        "for x in data: step(x); torch.cuda.empty_cache()",
        "for x in data: step(x)",
    ),
    "cupy": Advice(
        "Let the memory pool keep its blocks.",
        "for x in data: step(x); pool.free_all_blocks()",
        "for x in data: step(x)",
    ),
}


def detect(context: Context) -> Problem | None:
    graph, program = context.graph, context.program
    calls = np.flatnonzero(context.amid_work & program.has_role(Role.ALLOCATE, Role.FREE) & (graph.startup == 0))
    if not len(calls):
        return None
    frees = calls[program.role[calls] == Role.FREE]
    evidence = f"A call takes {duration(graph.overhead[calls].mean())} on average."
    if graph.waiting[frees].any():
        evidence += f" Freeing also waits {duration(graph.waiting[frees].mean())} for the GPU."
    return Problem(
        title=f"Memory is allocated{' and freed' if len(frees) else ''} in a loop "
        f"({context.often(len(calls), 'call')})",
        evidence=evidence,
        advice=_ADVICE,
        assumption="the buffers can be kept and used again",
        calls=calls,
        worst=context.longest(calls),
        edit=lambda plan: plan.remove_calls(calls),
        # Without frees, a whole trace shows a program's buffers being set up, or a pool growing.
        is_plausible=len(distinct(context.launches_before(frees if context.scope.kind == "trace" else calls)))
        >= _LOOP_TURNS,
    )
