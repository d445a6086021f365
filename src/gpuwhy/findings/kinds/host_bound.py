"""The GPU starves while the host works."""

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import Array, median, previous_in_group, take
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.findings.dispatch import program_work
from gpuwhy.findings.kinds import allocation, needless_sync, pageable_copy, readback
from gpuwhy.findings.location import place_of_host_work
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.replay.predict import Edit
from gpuwhy.support.units import duration, percent

_STARVED_SHARE = 0.1
_LOOP_TURNS = 2
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Do that work ahead of time on other threads, or make it faster.",
        "for (...) { Batch b = prepare(i); launch(b); }",
        "for (...) { Batch b = filled_by_workers.pop(); launch(b); }",
    ),
    "torch": Advice(
        "Do that work ahead of time in worker processes, or make it faster.",
        "for item in items: step(prepare(item))",
        "for x in DataLoader(PreparedItems(items), num_workers=8): step(x)",
    ),
    "cupy": Advice(
        "Do that work ahead of time in worker processes, or make it faster.",
        "for item in items: step(prepare(item))",
        "for x in pool.imap(prepare, items): step(x)",
    ),
}
_LOADER_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Give the DataLoader more workers.",
        "DataLoader(dataset, batch_size)",
        "DataLoader(dataset, batch_size, num_workers=8, pin_memory=True, persistent_workers=True)",
    )
}


def _moved_to_workers(calls: Array, work: Array) -> Edit:
    def edit(plan: Plan) -> None:
        gaps = plan.host_gaps(calls)
        moved = np.minimum(work, gaps)
        plan.set_host_gaps(calls, gaps - moved)
        if plan.scenario is Scenario.SLOW:  # a single worker, one item ahead
            before = take(calls, previous_in_group(plan.graph.program.thread[calls]))
            plan.add(before, calls, Edge.HAND_OFF, moved)

    return edit


def _share_not_hidden_by_other_fixes(context: Context, calls: Array, work: Array) -> float:
    """Host work that shows only because a wait drained the GPU first belongs to that wait's finding."""
    problems = (module.detect(context) for module in (readback, pageable_copy, needless_sync, allocation))
    fixes = [problem.edit for problem in problems if problem and problem.edit and problem.is_plausible]
    if not fixes:
        return 1
    wall, moved = context.replayer.wall, _moved_to_workers(calls, work)
    alone = wall(context.scope, []) - wall(context.scope, [moved])
    afterwards = wall(context.scope, fixes) - wall(context.scope, [*fixes, moved])
    return 1 if afterwards >= alone else max(afterwards, 0) / max(int(work.sum()), 1)


def detect(context: Context) -> Problem | None:
    program, own_work = context.program, program_work(context)
    calls = np.flatnonzero(context.amid_work & ~program.is_passive & (own_work > 0))
    end, work = program.calls.start[calls], own_work[calls]
    idle = work - context.gpu_fed.overlap(end - work, end)
    if not idle.any():
        return None
    where = place_of_host_work(context, calls, idle)
    is_loader = "DataLoader" in where
    starves = idle.sum() >= _STARVED_SHARE * context.scope.wall_ns and (idle > 0).sum() >= _LOOP_TURNS
    share = _share_not_hidden_by_other_fixes(context, calls, work) if starves and not is_loader else 1
    major = idle >= idle.max() / 10
    assumption = "enough workers can prepare it ahead, without the GPU's latest results"
    return Problem(
        title="The GPU starves while " + ("the DataLoader prepares batches" if is_loader else "the host works"),
        evidence=f"{context.often(int(major.sum()), 'stretch', 'stretches')} of host code, typically "
        f"{duration(median(work[major]))} long; the GPU idles behind host code "
        f"{percent(idle.sum(), context.scope.wall_ns)} of the time.",
        advice=_LOADER_ADVICE if is_loader else _ADVICE,
        assumption=assumption
        if share == 1
        else f"{assumption}; the part that removing waits would hide is not counted",
        calls=calls,
        worst=int(calls[np.argmax(idle)]),
        edit=_moved_to_workers(calls, work * share),
        where=where,
        is_plausible=bool(
            starves and context.idle_time_is_real and share * work.sum() >= _STARVED_SHARE / 2 * context.scope.wall_ns
        ),
    )
