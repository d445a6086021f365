"""The reports that pair each kernel with its launch call: the time in the call, in the queue and on the GPU."""

from typing import NamedTuple

import numpy as np

from gpuwhy.answers.group_statistics import spread
from gpuwhy.answers.records import launch_rows
from gpuwhy.answers.result_table import ResultTable
from gpuwhy.answers.stats.listings import cells, session_time, texts
from gpuwhy.answers.stats.naming import call_labels
from gpuwhy.answers.stats.sums import SPREAD_TITLES, spread_cells
from gpuwhy.columns.arrays import group_ids
from gpuwhy.columns.types import NULL, AnyColumn, Integers, Times
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls

_PHASES = "TAQK"  # The titles of the total, API, queue and kernel times start with these letters.
_NEVER_QUEUED = (None, None, None, None, 0.0)  # nsys leaves these cells empty, except for the deviation.


class _LaunchedKernels(NamedTuple):
    """Row i of `calls` launched row i of `kernels`.

    `total` runs from the call's start until both have ended. `queued` runs from the call's end to the kernel's start,
    and is NULL where the kernel started no later.
    """

    calls: Calls
    kernels: Activities
    total: Times
    queued: Times


def _launched_kernels(trace: Trace) -> _LaunchedKernels:
    launch = launch_rows(trace)
    rows = np.flatnonzero((trace.activities.kind == ActivityKind.KERNEL) & (launch != NULL))
    rows = rows[np.argsort(launch[rows], kind="stable")]
    calls = trace.calls.rows(launch[rows])
    kernels = trace.activities.rows(rows)
    total = np.maximum(calls.end, kernels.end) - calls.start
    queued = np.where(kernels.start > calls.end, kernels.start - calls.end, NULL)
    return _LaunchedKernels(calls, kernels, total, queued)


def summed(trace: Trace) -> ResultTable:
    """Sum up the launches by thread, device, function and kernel, with the longest average first."""
    calls, kernels, total, queued = _launched_kernels(trace)
    labels, function = call_labels(trace, calls)
    group = group_ids(calls.process, calls.thread, kernels.device, function, kernels.name)
    examples = np.unique(group, return_index=True)[1]
    was_queued = queued != NULL
    whole = spread(group, total, len(examples))
    in_call = spread(group, calls.duration, len(examples))
    in_queue = spread(group[was_queued], queued[was_queued], len(examples))
    on_gpu = spread(group, kernels.duration, len(examples))

    rows = []
    for index in np.argsort(-whole.mean, kind="stable").tolist():
        row = examples[index]
        ids = (int(calls.process[row]), int(calls.thread[row]), int(kernels.device[row]))
        counts = (int(whole.count[index]), int(in_queue.count[index]))
        queue_times = spread_cells(in_queue, index) if in_queue.count[index] else _NEVER_QUEUED
        times = (*spread_cells(whole, index), *spread_cells(in_call, index), *queue_times, *spread_cells(on_gpu, index))
        rows.append([*ids, *counts, *times, labels[function[row]], trace.strings[kernels.name[row]]])
    measures = [f"{phase}{name} (ns)" for phase in _PHASES for name in SPREAD_TITLES]
    titles = ["PID", "TID", "DevId", "Count", "QCount", *measures, "API Name", "Kernel Name"]
    return ResultTable(titles, rows, dict.fromkeys(measures, 1))


def _shapes(x: Integers, y: Integers, z: Integers) -> AnyColumn:
    """Return a column of texts for the sizes of grids or blocks. An unknown size is left blank."""
    group = group_ids(x, y, z)
    examples = np.unique(group, return_index=True)[1]
    return texts([f"{x[row]:4} {y[row]:4} {z[row]:4}" if x[row] > 0 else "" for row in examples], group)


def listed(trace: Trace) -> ResultTable:
    """List each kernel with its launch, in the order of the calls."""
    calls, kernels, total, queued = _launched_kernels(trace)
    columns = {
        "API Start (ns)": session_time(trace, calls.start),
        "API Dur (ns)": calls.duration,
        "Queue Start (ns)": np.where(queued == NULL, NULL, session_time(trace, calls.end)),
        "Queue Dur (ns)": queued,
        "Kernel Start (ns)": session_time(trace, kernels.start),
        "Kernel Dur (ns)": kernels.duration,
        "Total Dur (ns)": total,
        "PID": calls.process,
        "TID": calls.thread,
        "DevId": kernels.device,
        "API Function": texts(*call_labels(trace, calls)),
        "GridXYZ": _shapes(kernels.grid_x, kernels.grid_y, kernels.grid_z),
        "BlockXYZ": _shapes(kernels.block_x, kernels.block_y, kernels.block_z),
        "Kernel Name": texts(trace.strings, kernels.name),
    }
    return ResultTable(list(columns), cells(*columns.values()))
