"""The GPU starves while the host works."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.causes.program import Program
from gpuwhy.causes.quality import unexplained_delays
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import all_rows, last_at_or_before, median, previous_in_group, rows_where, split_by, take
from gpuwhy.columns.compact import constant
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL, Floats, Ids, Rows, Times
from gpuwhy.findings.context import Context
from gpuwhy.findings.dispatch import program_work
from gpuwhy.findings.kind import Kind, Problem
from gpuwhy.findings.place import place_of_host_work
from gpuwhy.findings.wording import Advice, Facts, Repeats, Wording
from gpuwhy.replay.plan import Plan, Scenario
from gpuwhy.replay.predict import Edit
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import duration, percent

# The GPU starves if it idles behind host work for this share of the time. This is a judgement: the fix takes worker
# threads or processes, and is not worth them for less.
_STARVED_SHARE: Threshold[float] = 0.1
# The work that removing waits would not hide must still take this share of the time. This is a judgement. On an H200,
# 1% was left in compiled loops that starved the GPU only because of a wait, but 5 to 9% in such a PyTorch loop.
_UNHIDDEN_SHARE: Threshold[float] = 0.05
# The GPU must starve in this many stretches. This is a judgement: workers can prepare ahead only what repeats.
_FEWEST_STRETCHES: Threshold[int] = 2
# The evidence counts the stretches that starve the GPU for this share of a typical one's time. This is a judgement,
# which keeps many tiny gaps from passing for the typical stretch.
_MAJOR_SHARE: Threshold[float] = 0.1
# A step is a one-off if it takes this many times as long as all but two steps do. The factor is a judgement: what
# happens there, such as a recompilation, is not work that comes with each batch.
_ONE_OFF_FACTOR: Threshold[int] = 10
_NEVER = 2**62  # Work with no launch in the trace is not known to have been queued before it ran.
_ADVICE = Advice(
    "Do that work ahead of time on other threads, or make it faster.",
    "for (...) { Batch b = prepare(i); launch(b); }",
    "for (...) { Batch b = filled_by_workers.pop(); launch(b); }",
)


@dataclass(frozen=True)
class HostBoundFacts(Facts):
    """The GPU idled behind host code for `idle_ns` of `wall_ns`. The `stretches` of that code omit slight ones.

    Both times leave out a step that is far slower than the others.

    `counted_share` is the share of the host work that the fix moves away. Removing waits would hide the rest anyway.
    """

    stretches: int
    typical_stretch_ns: int
    idle_ns: int
    wall_ns: int
    counted_share: float
    is_data_loader: bool

    def wording(self, repeats: Repeats) -> Wording:
        culprit = "the DataLoader prepares batches" if self.is_data_loader else "the host works"
        assumption = "enough workers can prepare it ahead, without the GPU's latest results"
        if self.counted_share != 1:
            assumption += "; the part that removing waits would hide is not counted"
        return Wording(
            title=f"The GPU starves while {culprit}",
            evidence=f"{repeats.often(self.stretches, 'stretch', 'stretches')} of host code, typically "
            f"{duration(self.typical_stretch_ns)} long; the GPU idles behind host code "
            f"{percent(self.idle_ns, self.wall_ns)} of the time.",
            assumption=assumption,
            advice=_ADVICE,
            advice_topic="data-loader" if self.is_data_loader else None,
        )


def _moved_to_workers(calls: Rows, work: Times | Floats) -> Edit:
    """Return the edit that takes this much work out of the host code before each of these calls."""

    def edit(plan: Plan) -> None:
        gaps = plan.host_gaps(calls)
        moved = np.minimum(work, gaps)
        plan.set_host_gaps(calls, gaps - moved)
        if plan.scenario is Scenario.SLOW:  # There is a single worker, which is one item ahead.
            before = take(calls, previous_in_group(plan.graph.program.thread[calls]))
            plan.add(before, calls, Edge.HAND_OFF, moved)

    return edit


def _share_not_hidden_by_other_fixes(context: Context, calls: Rows, work: Times) -> float:
    """Return the share of the work that still shows once needless waits are gone. The rest is those waits' fault."""
    problems = (context.problem(kind) for kind in context.kinds.values() if kind.removes_waits)
    fixes = [problem.edit for problem in problems if problem and problem.edit and problem.is_plausible]
    if not fixes:
        return 1.0
    wall = context.replayer.wall
    moved = _moved_to_workers(calls, work)
    alone = wall(context.scope, []) - wall(context.scope, [moved])
    afterwards = wall(context.scope, fixes) - wall(context.scope, [*fixes, moved])
    return 1.0 if afterwards >= alone else max(afterwards, 0) / max(int(work.sum()), 1)


def _gpu_fed(program: Program, work: Rows) -> Intervals:
    """Return when the GPU had any of this work, running or queued."""
    queued = take(program.calls.end, take(program.launcher, work), _NEVER)
    return Intervals(np.minimum(take(program.activities.start, work), queued), take(program.activities.end, work))


def _owners(scope: Scope, process: Ids) -> Ids:
    """Return the processes of some records as the scope tells them apart, which the whole trace does not."""
    return constant(NULL, len(process)) if scope.kind == "trace" else process


def _without_one_offs(scope: Scope, calls: Rows) -> tuple[Rows, int]:
    """Leave out of these calls, and of the scope's time, any step or pass that is far longer than nearly all others."""
    times = scope.recorded_times
    own = np.flatnonzero(times)  # A pass that lies within another has no time of its own.
    is_one_off = np.zeros(len(times), bool)
    for rows in split_by(scope.process, own):
        if len(rows) > _FEWEST_STRETCHES:
            is_one_off[rows] = times[rows] > _ONE_OFF_FACTOR * np.sort(times[rows])[-_FEWEST_STRETCHES - 1]
    made = scope.graph.program.calls.rows(calls)
    last_opened = last_at_or_before(
        scope.process[own], scope.opens.recorded[own], _owners(scope, made.process), made.start
    )
    return calls[~take(is_one_off[own], last_opened, False)], int(times[~is_one_off].sum())


def _typical_by_time(idle: Times) -> int:
    """Return the length of idling such that half of all the idle time lies in stretches at least as long."""
    longest_first = np.sort(idle)[::-1]
    return int(longest_first[np.searchsorted(2 * np.cumsum(longest_first), longest_first.sum())])


def _idle_behind(context: Context, calls: Rows, work: Times) -> tuple[Times, int]:
    """Return how long the GPU idled within the scope during the work before each call, and during all of it.

    Threads work at the same time, so the whole is less than the sum.
    """
    scope = context.scope
    program = context.program
    windows = scope.windows
    owner = _owners(scope, program.calls.process[calls])
    end = program.calls.start[calls]
    window = last_at_or_before(windows.process, windows.start, owner, end)
    start = np.clip(take(windows.start, window, _NEVER), end - work, end)
    gpu_work = rows_where(scope.gpu_work)
    owner_of_work = _owners(scope, take(program.activities.process, gpu_work))
    idle = np.zeros(len(calls), np.int64)
    idle_ns = 0
    for rows in split_by(owner, all_rows(len(calls))) if len(calls) else ():
        fed = _gpu_fed(program, gpu_work[owner_of_work == owner[rows[0]]])
        idle[rows] = end[rows] - start[rows] - fed.overlap(start[rows], end[rows])
        working = Intervals(start[rows], end[rows])
        idle_ns += working.length - int(fed.overlap(working.start, working.end).sum())
    return idle, idle_ns


def detect(context: Context) -> Problem | None:
    program = context.program
    calls = np.flatnonzero(context.amid_work & ~program.is_passive & (program_work(context) > 0))
    if not len(calls):
        return None
    calls, wall = _without_one_offs(context.scope, calls)
    work = program_work(context)[calls]
    idle, idle_ns = _idle_behind(context, calls, work)
    if not idle.any():
        return None
    place = place_of_host_work(context.scope, context.software, calls, idle)
    is_data_loader = place is not None and place.is_data_loader
    is_major = idle >= _MAJOR_SHARE * _typical_by_time(idle)
    # A step comes again, though the trace may hold only one.
    repeats = context.scope.kind == "steps" or is_major.sum() >= _FEWEST_STRETCHES
    starves = repeats and idle_ns >= _STARVED_SHARE * wall
    share = _share_not_hidden_by_other_fixes(context, calls, work) if starves and not is_data_loader else 1.0
    is_worth_workers = starves and share * work.sum() >= _UNHIDDEN_SHARE * wall
    facts = HostBoundFacts(
        stretches=int(is_major.sum()),
        typical_stretch_ns=median(work[is_major]),
        idle_ns=idle_ns,
        wall_ns=wall,
        counted_share=share,
        is_data_loader=is_data_loader,
    )
    return Problem(
        facts=facts,
        calls=calls,
        worst=int(calls[np.argmax(idle)]),
        edit=_moved_to_workers(calls, work * share),
        # Where the trace seems to lack some GPU work, the GPU only looks starved.
        is_plausible=bool(is_worth_workers and not unexplained_delays(context.graph).any()),
        locate=lambda *_: place,
    )


KIND = Kind(name="host-bound", facts=HostBoundFacts, detect=detect)
