"""The digest of a rank, which is all that a job's report needs of it. It grows with the collectives, not the trace."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.common import activities_on
from gpuwhy.answers.ranks.inputs import ranks_in
from gpuwhy.answers.report.report import Report, timeline_report
from gpuwhy.causes.categories import Category
from gpuwhy.causes.graph import Graph
from gpuwhy.causes.path import CausalPath, walk_back
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import group_ids, last_at_or_before, sum_by, take
from gpuwhy.columns.types import NULL, Ids, Integers, Rows, Times
from gpuwhy.findings.context import Context
from gpuwhy.findings.finding import describe_place
from gpuwhy.findings.place import place_of_host_work
from gpuwhy.readers.loading import load
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.processes import Processes

# Only this many of a rank's longest activities can be named as what makes it late. This is a judgement: it keeps the
# digest small, and an activity that holds up a job is rarely further down.
_NAMES_KEPT: Threshold[int] = 50
# Only in these does every member wait for every other. Old releases of NCCL name every kernel SendRecv.
_ALL_WAIT = re.compile("allreduce|allgather|reducescatter|alltoall|barrier")
_NUMBERED_STEP = re.compile(r"ProfilerStep#\d+")
_NEVER = 2**62


class CollectiveSeries(NamedTuple):
    """A series is the collectives that every member of a communicator launches in the same order."""

    operation: str
    communicator: str | int  # This is its name, or else the number of its stream, since each has a stream of its own.
    step: str | None  # Collectives with no sequence number form a series for each numbered step.


@dataclass(frozen=True)
class Collectives:
    """These are a rank's collectives, in the order of their launches and on the rank's own clock.

    A collective's lead-up is the critical path from the end of the collective before it to its own start.
    """

    series: list[CollectiveSeries]
    series_of: Ids  # This is an index into `series`, or NULL where the members need not wait for each other.
    sequence: Ids
    start: Times
    end: Times
    lead_up: Times  # This has a column for each category.


@dataclass(frozen=True)
class RankDigest:
    """A digest is what a worker returns for one rank. `rank` and `world_size` are None unless the trace states them."""

    file: str
    rank: int | None
    world_size: int | None
    report: Report
    collectives: Collectives
    lead_up_work: dict[str, int]  # This is each activity's time in the mean lead-up, by name.
    lead_up_host_place: str | None


def digests_of(file: str, range_name: str | None) -> list[RankDigest] | str:
    """Return the digest of each rank in a file, or a sentence that says why there is none."""
    try:
        trace = load(file)
    except GpuwhyError as error:
        return str(error)
    if trace.is_summary:
        return f"{file} is a log of totals, with no timeline."
    try:
        return [_digest(file, rank, range_name) for rank in ranks_in(trace)]
    except GpuwhyError as error:
        return f"{file}: {error}"


def _digest(file: str, trace: Trace, range_name: str | None) -> RankDigest:
    analysis = Analysis(trace)
    context = analysis.context(analysis.scope(range_name))
    program = context.program
    rows = np.flatnonzero(context.scope.activities & (program.activity_category == Category.COMMUNICATION))
    lead_ups = _lead_ups(context.graph, rows)
    work = activities_on(program, lead_ups, lead_ups.category != Category.COMMUNICATION)
    process = _own_process(program)
    return RankDigest(
        file=file,
        rank=_stated(process.rank),
        world_size=_stated(process.world_size),
        report=timeline_report(analysis, range_name),
        collectives=_collectives(program, rows, lead_ups),
        lead_up_work={activity.name: activity.ns // len(rows) for activity in work[:_NAMES_KEPT]},
        lead_up_host_place=_host_place(context, lead_ups),
    )


def _lead_ups(graph: Graph, collectives: Rows) -> CausalPath:
    """Walk back from the start of each collective to the last end of another. There is one walk for each."""
    start = graph.program.activities.start[collectives]
    ends = np.sort(graph.program.activities.end[collectives])
    # The first collective gets an empty walk, since the ranks share no earlier moment.
    previous_end = take(ends, np.searchsorted(ends, start, "right") - 1, _NEVER)
    return walk_back(graph, graph.timeline, graph.nodes.activity_start(collectives), previous_end, start)


def _own_process(program: Program) -> Processes:
    """Return what the trace says about the process that used the GPU, or about its only process."""
    processes = program.trace[Processes]
    if len(processes) == 1:
        return processes
    return processes.rows(np.isin(processes.process, program.activities.process[:1]))


def _stated(column: Integers) -> int | None:
    value = int(column.max(initial=NULL))
    return None if value < 0 else value


def _host_place(context: Context, path: CausalPath) -> str | None:
    """Say where in the program the host code on a path mostly is."""
    before_a_call = (path.node >= 0) & (path.node < context.graph.nodes.calls)
    in_host_code = (path.category == Category.HOST_CODE) & before_a_call
    if not in_host_code.any():
        return None
    place = place_of_host_work(context.scope, context.software, path.node[in_host_code], path.length[in_host_code])
    return describe_place(place) if place else None


def _collectives(program: Program, rows: Rows, lead_ups: CausalPath) -> Collectives:
    series, series_of = _series(program, rows)
    cell = lead_ups.walk * len(Category) + lead_ups.category
    lead_up = sum_by(cell, lead_ups.length, len(rows) * len(Category)).reshape(-1, len(Category))
    by_launch = np.argsort(take(program.calls.start, program.launcher[rows], 0), kind="stable")
    return Collectives(
        series=series,
        series_of=series_of[by_launch],
        sequence=program.activities.sequence[rows[by_launch]],
        start=program.activities.start[rows[by_launch]],
        end=program.activities.end[rows[by_launch]],
        lead_up=lead_up[by_launch],
    )


def _series(program: Program, rows: Rows) -> tuple[list[CollectiveSeries], Ids]:
    """Return the series that these collectives form, and for each collective the index of its series or NULL."""
    kernels = program.activities.rows(rows)
    stream = group_ids(program.stream[rows])
    step = np.where(kernels.sequence == NULL, _numbered_step_of(program, program.launcher[rows]), NULL)

    def series_of(row: int) -> CollectiveSeries | None:
        name = kernels.name[row] if kernels.collective[row] == NULL else kernels.collective[row]
        operation = _ALL_WAIT.search(program.strings[name].replace("_", "").lower())
        if not operation:
            return None
        communicator = kernels.communicator[row]
        return CollectiveSeries(
            operation=operation[0],
            communicator=int(stream[row]) if communicator == NULL else program.strings[communicator],
            step=None if step[row] == NULL else program.strings[step[row]],
        )

    # Collectives that agree in these columns are in one series, so it is enough to look at one of each group.
    group = group_ids(kernels.name, kernels.collective, kernels.communicator, stream, step)
    index_of_series: dict[CollectiveSeries, int] = {}
    index_of_group = []
    for first_row in np.unique(group, return_index=True)[1]:
        series = series_of(first_row)
        index_of_group.append(index_of_series.setdefault(series, len(index_of_series)) if series else NULL)
    return list(index_of_series), take(np.array(index_of_group, np.int64), group)


def _numbered_step_of(program: Program, calls: Rows) -> Ids:
    """Return the name of the numbered step in which each call was made, or NULL. All ranks use the same names."""
    ranges = program.trace.ranges
    step_names = [index for index, text in enumerate(program.strings) if _NUMBERED_STEP.fullmatch(text)]
    steps = ranges.rows(np.isin(ranges.name, step_names))
    time = take(program.calls.start, calls)
    step = last_at_or_before(steps.process, steps.start, take(program.calls.process, calls), time)
    return np.where(take(steps.end, step) >= time, take(steps.name, step), NULL)
