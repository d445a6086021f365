"""One row for each record."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuwhy.answers.result_table import ResultTable
from gpuwhy.answers.stats.naming import activity_labels, call_labels
from gpuwhy.columns.arrays import Array, find, is_among, take
from gpuwhy.columns.table import label_name
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import KERNELS_AND_TRANSFERS, ActivityKind, Memory
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.threads import Threads

_BLOCK_ROWS = 1 << 14
MEMORY_NAMES = [label_name(Memory, value).replace("_", " ").title() for value in range(max(Memory) + 1)]


def session_time(trace: Trace, times: Array) -> Array:
    """nsys counts from the start of its session. Other tracers' clocks begin years ago."""
    shifted: Array = times + (trace.origin.zero_ns if trace.origin.tracer.clock_starts_with_session else 0)
    return shifted


def texts(words: Sequence[str], rows: Array) -> Array:
    column: Array = np.array([*words, None], object)[rows]
    return column


def cells(*columns: Array) -> Iterator[tuple[Any, ...]]:
    """Rows, a block at a time. A negative number stands for an empty cell."""
    for first in range(0, len(columns[0]), _BLOCK_ROWS):
        blocks = (column[first : first + _BLOCK_ROWS] for column in columns)
        yield from zip(*(b if b.dtype == object else np.where(b < 0, None, b) for b in blocks), strict=True)  # type: ignore[call-overload]


def calls(trace: Trace) -> ResultTable:
    rows, threads = trace.calls, trace[Threads]
    thread = find((threads.process, threads.thread), (rows.process, rows.thread))
    columns = {
        "Start (ns)": session_time(trace, rows.start),
        "Duration (ns)": rows.duration,
        "Name": texts(*call_labels(trace, rows)),
        "Result": rows.result,
        "CorrID": rows.correlation,
        "Pid": rows.process,
        "Tid": rows.thread,
        "T-Pri": take(threads.priority, thread),
        "Thread Name": texts(trace.strings, take(threads.name, thread)),
    }
    return ResultTable(list(columns), cells(*columns.values()))


def device_labels(trace: Trace, devices: Array) -> Array:
    used, rows = np.unique(devices, return_inverse=True)
    names = texts(trace.strings, take(trace[Devices].name, find((trace[Devices].device,), (used,))))
    return texts([f"{name or 'GPU'} ({device})" for name, device in zip(names, used, strict=True)], rows)


def gpu_work(trace: Trace) -> ResultTable:
    rows = trace.activities.rows(is_among(trace.activities.kind, KERNELS_AND_TRANSFERS))
    is_memset = rows.kind == ActivityKind.MEMSET
    columns = {
        "Start (ns)": session_time(trace, rows.start),
        "Duration (ns)": rows.duration,
        "CorrId": rows.correlation,
        **{f"Grd{axis.upper()}": getattr(rows, f"grid_{axis}") for axis in "xyz"},
        **{f"Blk{axis.upper()}": getattr(rows, f"block_{axis}") for axis in "xyz"},
        "Reg/Trd": rows.registers,
        "StcSMem (MB)": rows.static_shared / 1e6,
        "DymSMem (MB)": rows.dynamic_shared / 1e6,
        "Bytes (MB)": rows.bytes / 1e6,
        "Throughput (MB/s)": np.where(rows.duration > 0, 1e3 * rows.bytes / np.maximum(rows.duration, 1), NULL),
        "SrcMemKd": texts(MEMORY_NAMES, np.where(is_memset, rows.target_memory, rows.source_memory)),
        "DstMemKd": texts(MEMORY_NAMES, np.where(is_memset, NULL, rows.target_memory)),
        "Device": device_labels(trace, rows.device),
        "Ctx": rows.context,
        "GreenCtx": np.full(len(rows), NULL),
        "Strm": rows.stream,
        "Name": texts(*activity_labels(trace, rows)),
    }
    return ResultTable(list(columns), cells(*columns.values()), dict.fromkeys(columns, 3))
