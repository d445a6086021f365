"""All that the job's report needs of one rank. It grows with the rank's collectives, and not with its trace."""

import re
from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.common import activities_on
from gpuwhy.answers.ranks.inputs import ranks_in
from gpuwhy.answers.report.report import Report, timeline_report
from gpuwhy.causes.categories import Category
from gpuwhy.causes.path import CausalPath, walk_back
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, group_ids, last_at_or_before, sum_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.findings.context import Context
from gpuwhy.findings.place import describe_place, place_of_host_work
from gpuwhy.readers.loading import load
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.processes import Processes

_NAMES_KEPT = 50
# Only in these does every member wait for every other. Old releases of NCCL name every kernel SendRecv.
_ALL_WAIT = re.compile("allreduce|allgather|reducescatter|alltoall|barrier")
_NUMBERED_STEP = re.compile(r"ProfilerStep#\d+")

# An operation, its communicator, and for one with no sequence number its step
Series = tuple[str, str, str]


@dataclass(frozen=True)
class Collectives:
    """In the order of their launches, on the rank's own clock."""

    series: list[Series]
    series_of: Array  # NULL where the members need not wait for each other
    sequence: Array
    start: Array
    end: Array
    lead_up: Array  # by category: the critical path from the end of the collective before to its start


@dataclass(frozen=True)
class RankDigest:
    file: str
    rank: int | None
    world_size: int | None
    report: Report
    collectives: Collectives
    lead_up_work: dict[str, int]  # by name, for each collective on average
    lead_up_host_place: str | None


def summarize(file: str, range_name: str | None) -> list[RankDigest] | str:
    """The ranks in a file, or a sentence on why there are none."""
    try:
        trace = load(file)
    except GpuwhyError as error:
        return str(error)
    if trace.is_summary:
        return f"{file} is a log of totals, with no timeline."
    try:
        return [_summary(file, rank, range_name) for rank in ranks_in(trace)]
    except GpuwhyError as error:
        return f"{file}: {error}"


def _summary(file: str, trace: Trace, range_name: str | None) -> RankDigest:
    analysis = Analysis(trace)
    whole = analysis.context(analysis.scope(range_name))
    program, work = whole.program, whole.program.activities
    rows = np.flatnonzero(whole.scope.activities & (program.activity_category == Category.COMMUNICATION))
    ends, start = np.sort(work.end[rows]), work.start[rows]
    since = take(ends, np.searchsorted(ends, start, "right") - 1, 2**62)  # the first has no lead-up that ranks share
    path = walk_back(whole.graph, whole.graph.timeline, whole.graph.nodes.activity_start(rows), since, start)
    lead_up = sum_by(path.walk * len(Category) + path.category, path.length, len(rows) * len(Category))
    series, series_of = _series(program, rows)
    order = np.argsort(take(program.calls.start, program.launcher[rows], 0), kind="stable")
    columns = (series_of, work.sequence[rows], start, work.end[rows], lead_up.reshape(-1, len(Category)))
    processes = trace[Processes].rows(
        np.isin(trace[Processes].process, work.process[:1]) | (len(trace[Processes]) == 1)
    )
    rank, world_size = (int(column.max(initial=NULL)) for column in (processes.rank, processes.world_size))
    named = activities_on(program, path, path.category != Category.COMMUNICATION)[:_NAMES_KEPT]
    return RankDigest(
        file=file,
        rank=None if rank < 0 else rank,
        world_size=None if world_size < 0 else world_size,
        report=timeline_report(analysis, range_name),
        collectives=Collectives(series, *(column[order] for column in columns)),
        lead_up_work={item.name: item.ns // len(rows) for item in named},
        lead_up_host_place=_host_place(whole, path),
    )


def _host_place(context: Context, path: CausalPath) -> str | None:
    rows = (path.category == Category.HOST_CODE) & (path.node >= 0) & (path.node < context.graph.nodes.calls)
    if not rows.any():
        return None
    place = place_of_host_work(context.scope, context.software, path.node[rows], path.length[rows])
    return describe_place(place) if place else None


def _series(program: Program, rows: Array) -> tuple[list[Series], Array]:
    work, strings = program.activities.rows(rows), program.strings
    stream, step = group_ids(program.stream[rows]), _step_of(program, program.launcher[rows])
    traits = (work.name, work.collective, work.communicator, stream, np.where(work.sequence == NULL, step, NULL))
    group = group_ids(*traits)
    numbers: dict[Series, int] = {}
    number_of_group = []
    for row in np.unique(group, return_index=True)[1]:
        name, collective, communicator, stream_number, step_name = (int(column[row]) for column in traits)
        operation = _ALL_WAIT.search(strings[name if collective == NULL else collective].replace("_", "").lower())
        # A framework gives each communicator a stream of its own.
        among = f"stream {stream_number}" if communicator == NULL else f"group {strings[communicator]}"
        series = operation and (operation[0], among, "" if step_name == NULL else strings[step_name])
        number_of_group.append(numbers.setdefault(series, len(numbers)) if series else NULL)
    return list(numbers), take(np.array(number_of_group, np.int64), group)


def _step_of(program: Program, calls: Array) -> Array:
    """The name of the numbered step in which each call was made, which is the same on every rank."""
    ranges = program.trace.ranges
    numbered = [index for index, text in enumerate(program.strings) if _NUMBERED_STEP.fullmatch(text)]
    steps, time = ranges.rows(np.isin(ranges.name, numbered)), take(program.calls.start, calls)
    step = last_at_or_before(steps.process, steps.start, take(program.calls.process, calls), time)
    return np.where(take(steps.end, step) >= time, take(steps.name, step), NULL)
