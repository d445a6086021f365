"""A sync in a loop, which lets the GPU run dry."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import all_rows, first_at_or_after, take
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.findings.copies import syncs_after
from gpuwhy.findings.kinds import device_sync, pageable_copy, readback
from gpuwhy.platforms.latencies import STREAM_GAP_NS
from gpuwhy.platforms.names import plain_function
from gpuwhy.platforms.roles import SYNCS, Role
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.trace.tables.activities import Direction

_TEXT = "Work in one stream runs in order without it, so wait once, after the loop."
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        _TEXT,
        "for (...) { launch(stream); cudaStreamSynchronize(stream); }",
        "for (...) { launch(stream); }  cudaStreamSynchronize(stream);",
    ),
    "torch": Advice(
        f"{_TEXT} An upload without non_blocking=True syncs too.",
        "for x in data: step(x.cuda()); torch.cuda.synchronize()",
        "for x in data: step(x.cuda(non_blocking=True))",
    ),
    "cupy": Advice(_TEXT, "for x in data: step(x); stream.synchronize()", "for x in data: step(x)"),
}


def detect(context: Context) -> Problem | None:
    graph, program = context.graph, context.program
    of_copies = readback.downloads(context) | pageable_copy.pageable_copies(context)
    taken = syncs_after(context, of_copies) | of_copies | device_sync.device_syncs(context) | context.closing_syncs
    ends_a_poll = graph.poll_ended_by == all_rows(len(program.calls))
    # A plain upload waits for its stream just as a sync does.
    plain_upload = program.has_role(Role.COPY) & (program.per_call(program.activities.direction) == Direction.UPLOAD)
    syncs = np.flatnonzero(context.calls & ~taken & (program.has_role(*SYNCS) | ends_a_poll | plain_upload))
    waits = syncs[graph.waiting[syncs] > 0]
    if not len(waits):
        return None
    launches = np.flatnonzero(program.gives_work)
    following = take(
        launches, first_at_or_after(take(program.thread, launches), launches, program.thread[syncs], syncs + 1)
    )
    next_work = graph.nodes.activity_start(take(program.own_activity, following))

    def edit(plan: Plan) -> None:
        plan.stop_waiting(syncs[plain_upload[syncs]])
        plan.remove_calls(syncs[~plain_upload[syncs]])
        if plan.scenario is Scenario.SLOW:  # the sync ordered two streams, and an event has to do so now
            plan.add(graph.released_by[syncs], next_work, Edge.EVENT, STREAM_GAP_NS)

    worst = context.longest(waits)
    return Problem(
        title=f"Syncs in a loop let the GPU run dry ({context.often(len(syncs), 'sync')})",
        evidence=f"{plain_function(program.strings[program.calls.name[worst]])} {context.stall_evidence(waits)}.",
        advice=_ADVICE,
        assumption="neither the host nor another stream needs the results sooner",
        calls=waits,
        worst=worst,
        edit=edit,
        is_plausible=len(waits) > 1,
    )
