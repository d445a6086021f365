"""Uploads, kernels and downloads take turns in one stream."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.causes.edges import Edge
from gpuwhy.columns.arrays import Array, distinct, run_ends, run_starts, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Advice, Context, Dialect, Problem
from gpuwhy.platforms.latencies import LAUNCH_LATENCY_NS, SMALL_COPY_BYTES, STREAM_GAP_NS
from gpuwhy.replay.plan import Plan
from gpuwhy.support.units import duration, percent
from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory

_UPLOAD, _WORK, _DOWNLOAD = range(3)
_ADVICE: dict[Dialect, Advice] = {
    "cuda": Advice(
        "Give consecutive chunks different streams, each with its own device buffer.",
        "upload(c, stream); kernel(c, stream); download(c, stream);",
        "s = streams[c % N]; upload(c, s); kernel(c, s); download(c, s);",
    ),
    "torch": Advice(
        "Upload the next batch in a second stream, and call wait_stream before using it.",
        'x = batch.to("cuda", non_blocking=True)',
        'with torch.cuda.stream(side): ahead = next_batch.to("cuda", non_blocking=True)',
    ),
    "cupy": Advice(
        "Give consecutive chunks different streams, each with its own device array.",
        "x.set(chunk); process(x)",
        "with streams[c % N]: xs[c % N].set(chunk); process(xs[c % N])",
    ),
}


@dataclass(frozen=True)
class _Chunks:
    """Operations, by stream and in order. A run is a stretch of chunks between two waits that stay."""

    rows: Array
    stage: Array
    chunk: Array
    run: Array


def _chunks(context: Context) -> _Chunks:
    operations, activities = context.graph.operations, context.program.activities
    rows = np.flatnonzero(take(context.calls, operations.call, False))
    activity = context.graph.nodes.activity_of(operations.first[rows])
    direction = np.where(
        take(activities.bytes, activity) > SMALL_COPY_BYTES, take(activities.direction, activity), NULL
    )
    stage = np.select([direction == Direction.UPLOAD, direction == Direction.DOWNLOAD], [_UPLOAD, _DOWNLOAD], _WORK)
    closings = np.cumsum(context.closing_syncs)[operations.call[rows]]
    new_run = run_starts(operations.stream[rows], closings, rows - np.arange(len(rows)))
    chunk = np.cumsum(new_run | (stage < np.roll(stage, 1))) - 1
    run = np.cumsum(new_run) - 1
    several = np.bincount(run[run_starts(chunk)]) > 1
    keep = (several & (np.bincount(run, stage == _WORK) > 0))[run] if len(rows) else np.zeros(0, bool)
    return _Chunks(rows[keep], stage[keep], chunk[keep], run[keep])


def _spread(context: Context, chunks: _Chunks, plan: Plan) -> None:
    operations = context.graph.operations
    first, last = operations.first[chunks.rows], operations.last[chunks.rows]
    opens, closes = run_starts(chunks.chunk), run_ends(chunks.chunk)
    heads, tails, run = first[opens], last[closes], chunks.run[opens]
    number = np.arange(len(run))
    run_first, run_last = np.searchsorted(run, run), np.searchsorted(run, run, "right") - 1
    gap = LAUNCH_LATENCY_NS + STREAM_GAP_NS

    plan.drop(plan.into(heads[number > run_first]) & plan.out_of(tails) & plan.of_kind(Edge.STREAM))
    earlier = number - context.streams
    plan.add(np.where(earlier >= run_first, tails[np.maximum(earlier, 0)], NULL), heads, Edge.STREAM, gap)
    # The new streams begin after what came before the run, and whatever waited for its end waits for them all.
    plan.add(np.where((number > run_first) & (earlier < run_first), heads[run_first], NULL), heads, Edge.STREAM, 0)
    leaving = np.flatnonzero(plan.alive & plan.out_of(tails[run_last]))
    for back in range(1, min(context.streams, len(run))):
        tail_of = np.full(context.graph.nodes.count, NULL)
        tail_of[tails[run_last]] = np.where(run_last - back >= run_first, tails[np.maximum(run_last - back, 0)], NULL)
        plan.repeat_from(leaving, tail_of, Edge.STREAM)
    # Kernels keep their order, since one chunk's may use what the last one's left.
    work = np.flatnonzero(chunks.stage == _WORK)
    crosses = np.flatnonzero(run_starts(chunks.chunk[work]) & ~run_starts(chunks.run[work]))
    plan.add(last[work[crosses - 1]], first[work[crosses]], Edge.EVENT, plan.scenario.pick(0, STREAM_GAP_NS, 2 * gap))


def detect(context: Context) -> Problem | None:
    graph, program, activities = context.graph, context.program, context.program.activities
    if not (context.scope.activities & (activities.bytes > SMALL_COPY_BYTES)).any():
        return None
    chunks = _chunks(context)
    copies = graph.nodes.activity_of(graph.operations.first[chunks.rows[chunks.stage != _WORK]])
    if not len(copies):
        return None
    calls = program.launcher[copies]
    # Pageable copies go on blocking until they are pinned, which is a finding of its own.
    blocking = calls[graph.blocks_on_copy[calls] & (program.host_memory[copies] != Memory.PAGEABLE)]

    def edit(plan: Plan) -> None:
        if context.streams > 1:
            plan.stop_waiting(blocking)
            # Copies slow down a little beside other traffic on the link.
            plan.set_durations(copies, plan.durations(copies) * plan.scenario.pick(1.0, 1.0, 1.1))
            _spread(context, chunks, plan)

    kernels = context.scope.activities & (activities.kind == ActivityKind.KERNEL)
    total = int(activities.duration[copies].sum())
    hidden = Intervals(activities.start[kernels], activities.end[kernels]).overlap(
        activities.start[copies], activities.end[copies]
    )
    count = len(distinct(chunks.chunk))
    return Problem(
        title=f"Copies and kernels take turns in one stream ({context.often(count, 'chunk')})",
        evidence=f"A chunk's copies take {duration(total / count)}, "
        f"{percent(total - hidden.sum(), total)} of it with no kernel running.",
        advice=_ADVICE,
        assumption=f"a chunk's upload does not depend on earlier chunks, "
        f"and {context.streams} streams share the chunks",
        calls=calls,
        worst=int(calls[np.argmax(activities.duration[copies] - hidden)]),
        edit=edit,
        is_plausible=bool(4 * hidden.sum() < total),
    )
