"""Each kernel with its launch call: the time in the call, in the queue and on the GPU."""

import numpy as np

from gpuwhy.answers.records import launch_rows, spread
from gpuwhy.answers.result_table import ResultTable
from gpuwhy.answers.stats.listings import cells, session_time, texts
from gpuwhy.answers.stats.naming import call_labels
from gpuwhy.answers.stats.sums import SPREAD, spread_cells
from gpuwhy.columns.arrays import Array, group_ids
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls


def _pairs(trace: Trace) -> tuple[Calls, Activities, Array, Array]:
    """The calls, their kernels, the total times, and the queue times where there was any."""
    launch = launch_rows(trace)
    rows = np.flatnonzero((trace.activities.kind == ActivityKind.KERNEL) & (launch != NULL))
    rows = rows[np.argsort(launch[rows], kind="stable")]
    calls, kernels = trace.calls.rows(launch[rows]), trace.activities.rows(rows)
    queued = np.where(kernels.start > calls.end, kernels.start - calls.end, NULL)
    return calls, kernels, np.maximum(calls.end, kernels.end) - calls.start, queued


def summed(trace: Trace) -> ResultTable:
    calls, kernels, total, queued = _pairs(trace)
    labels, function = call_labels(trace, calls)
    group = group_ids(calls.process, calls.thread, kernels.device, function, kernels.name)
    examples, waited = np.unique(group, return_index=True)[1], queued != NULL
    whole, in_call, on_gpu = (
        spread(group, times, len(examples)) for times in (total, calls.duration, kernels.duration)
    )
    in_queue, rows = spread(group[waited], queued[waited], len(examples)), []
    for one in np.argsort(-whole.mean, kind="stable").tolist():
        row = examples[one]
        ids = (calls.process[row], calls.thread[row], kernels.device[row], whole.count[one], in_queue.count[one])
        queue = spread_cells(in_queue, one) if in_queue.count[one] else [None, None, None, None, 0.0]
        times = [*spread_cells(whole, one), *spread_cells(in_call, one), *queue, *spread_cells(on_gpu, one)]
        rows.append([*map(int, ids), *times, labels[function[row]], trace.strings[kernels.name[row]]])
    measures = [f"{phase}{name} (ns)" for phase in "TAQK" for name in SPREAD]
    titles = ["PID", "TID", "DevId", "Count", "QCount", *measures, "API Name", "Kernel Name"]
    return ResultTable(titles, rows, dict.fromkeys(measures, 1))


def _shapes(kernels: Activities, part: str) -> Array:
    sizes = [getattr(kernels, f"{part}_{axis}") for axis in "xyz"]
    group = group_ids(*sizes)
    examples = np.unique(group, return_index=True)[1]
    return texts([" ".join(f"{size[row]:4}" for size in sizes) if sizes[0][row] > 0 else "" for row in examples], group)


def listed(trace: Trace) -> ResultTable:
    calls, kernels, total, queued = _pairs(trace)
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
        "GridXYZ": _shapes(kernels, "grid"),
        "BlockXYZ": _shapes(kernels, "block"),
        "Kernel Name": texts(trace.strings, kernels.name),
    }
    return ResultTable(list(columns), cells(*columns.values()))
