"""The series into which a rank's collectives fall. Within one, every member launches them in the same order."""

import re
from typing import NamedTuple

import numpy as np

from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import distinct, group_ids, last_at_or_before, take
from gpuwhy.columns.types import NULL, Ids, Rows
from gpuwhy.platforms.collectives import is_collective_range, operation_named, operation_of_kernel

_NUMBERED_STEP = re.compile(r"ProfilerStep#\d+")


class CollectiveSeries(NamedTuple):
    """A series is the collectives that every member of a communicator launches in the same order."""

    operation: str
    communicator: str | int  # This is its name, or else the number of its stream, since each has a stream of its own.
    step: str | None  # Collectives with no sequence number form a series for each numbered step.


def series_of(program: Program, rows: Rows) -> tuple[list[CollectiveSeries], Ids]:
    """Return the series that these collectives form, and for each collective the index of its series or NULL."""
    strings = program.strings
    kernels = program.activities.rows(rows)
    launches = program.launcher[rows]
    stream = group_ids(program.stream[rows])
    step = np.where(kernels.sequence == NULL, _numbered_step_of(program, launches), NULL)
    # NCCL runs an all-to-all as sends and receives, so only the framework's name for it shows that all members wait.
    named = np.where(kernels.collective == NULL, _collective_range_of(program, launches), kernels.collective)

    def series_at(row: int) -> CollectiveSeries | None:
        operation = None if named[row] == NULL else operation_named(strings[named[row]])
        if operation is None and kernels.collective[row] == NULL:
            operation = operation_of_kernel(strings[kernels.name[row]])
        if operation is None:
            return None
        communicator = kernels.communicator[row]
        return CollectiveSeries(
            operation=operation,
            communicator=int(stream[row]) if communicator == NULL else strings[communicator],
            step=None if step[row] == NULL else strings[step[row]],
        )

    # Collectives that agree in these columns are in one series, so it is enough to look at one of each group.
    group = group_ids(kernels.name, kernels.collective, named, kernels.communicator, stream, step)
    index_of_series: dict[CollectiveSeries, int] = {}
    index_of_group = []
    for first_row in np.unique(group, return_index=True)[1]:
        series = series_at(first_row)
        index_of_group.append(index_of_series.setdefault(series, len(index_of_series)) if series else NULL)
    return list(index_of_series), take(np.array(index_of_group, np.int64), group)


def _numbered_step_of(program: Program, calls: Rows) -> Ids:
    """Return the name of the numbered step in which each call was made, or NULL. All ranks use the same names."""
    ranges = program.trace.ranges
    names = [name for name in distinct(ranges.name) if name != NULL and _NUMBERED_STEP.fullmatch(program.strings[name])]
    steps = ranges.rows(np.isin(ranges.name, names))
    time = take(program.calls.start, calls)
    step = last_at_or_before(steps.process, steps.start, take(program.calls.process, calls), time)
    return np.where(take(steps.end, step) >= time, take(steps.name, step), NULL)


def _collective_range_of(program: Program, calls: Rows) -> Ids:
    """Return the name of the range that says which collective each call launches, or NULL."""
    ranges = program.trace.ranges
    names = [name for name in distinct(ranges.name) if name != NULL and is_collective_range(program.strings[name])]
    # NCCL's own ranges for the sends and receives lie inside the one that matters, and would hide it.
    telling = [name for name in names if operation_named(program.strings[name])]
    around = ranges.rows(np.isin(ranges.name, telling))
    time = take(program.calls.start, calls)
    last = last_at_or_before(program.thread_of(around), around.start, take(program.thread, calls), time)
    return np.where((calls != NULL) & (take(around.end, last) >= time), take(around.name, last), NULL)
