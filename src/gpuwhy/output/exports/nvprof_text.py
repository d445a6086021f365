"""nvprof's tables, in its layout, so that old scripts go on parsing them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuwhy.answers.nvprof import Dependency, NvprofTables, SummaryRow
from gpuwhy.answers.records import launch_rows
from gpuwhy.answers.stats.listings import MEMORY_NAMES, cells, device_labels, texts
from gpuwhy.columns.arrays import max_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.output.exports.nvprof_cells import NvprofColumn, NvprofStyle
from gpuwhy.output.terminal.screen import printable
from gpuwhy.trace.tables.activities import ActivityKind

_NAME = NvprofColumn("Name", "text")
_WHEN = [NvprofColumn("Start", "time", 8), NvprofColumn("Duration", "time", 8)]
_SUMMARY = [NvprofColumn("Type", "text", 16), NvprofColumn("Time(%)", "share", 7), NvprofColumn("Time", "time", 8)]
_SUMMARY += [
    NvprofColumn("Calls", "number", 8),
    *(NvprofColumn(title, "time", 8) for title in ("Avg", "Min", "Max")),
    _NAME,
]
_DEPENDENCIES = [NvprofColumn("Critical path(%)", "share", 16), NvprofColumn("Critical path", "time", 13, 13)]
_DEPENDENCIES += [NvprofColumn("Waiting time", "time", 12, 13), _NAME]
_SHAPE_IN_TEXT = [
    NvprofColumn("Grid Size", "text", 19),
    NvprofColumn("Block Size", "text", 14),
    NvprofColumn("Regs*", "number", 8),
]
_SHAPE_IN_TEXT += [NvprofColumn("SSMem*", "size", 8), NvprofColumn("DSMem*", "size", 8)]
_SHAPE_IN_CSV = [NvprofColumn(f"{part} {axis}", "number") for part in ("Grid", "Block") for axis in "XYZ"]
_SHAPE_IN_CSV += [
    NvprofColumn("Registers Per Thread", "number"),
    NvprofColumn("Static SMem", "size"),
    NvprofColumn("Dynamic SMem", "size"),
]
_PLACE = [
    NvprofColumn("Size", "size", 8),
    NvprofColumn("Throughput", "speed", 10),
    NvprofColumn("SrcMemType", "text", 10),
]
_PLACE += [
    NvprofColumn("DstMemType", "text", 10),
    NvprofColumn("Device", "text", 15),
    NvprofColumn("Context", "text", 8),
]
_PLACE += [NvprofColumn("Stream", "text", 8)]
_DEVICE_CHARACTERS = 15
_LEGEND = """
Regs: Registers per thread, with those that the driver and tools use.
SSMem: Static shared memory per block.
DSMem: Dynamic shared memory per block.
SrcMemType: The kind of memory that the operation reads.
DstMemType: The kind of memory that the operation writes."""


def _table(style: NvprofStyle, groups: dict[str, list[SummaryRow]]) -> Iterator[str]:
    rows: list[list[Any]] = []
    for label, group in groups.items():
        whole = max(sum(row.total for row in group), 1)
        for number, row in enumerate(group):
            kind = label if style.is_csv else "" if number else f"{label.rstrip(':')}:"
            average = row.total // max(row.count, 1)
            rows.append([kind, 100 * row.total / whole, row.total, row.count, average, row.least, row.most, row.name])
    return (
        style.lines(_SUMMARY, rows, next((len(group) for group in groups.values() if group), 0)) if rows else iter(())
    )


def summary_lines(tables: NvprofTables, style: NvprofStyle, prefix: str, gpu: bool, api: bool) -> Iterator[str]:
    work, calls = tables.gpu_summary() * gpu, tables.api_summary() * api
    yield from ["No kernels were profiled."] * (gpu and not work)
    yield from _table(style, {"GPU activities": work, "API calls": calls})
    yield from ["No API activities were profiled."] * (api and not calls)
    thread = domain = None
    for part in tables.range_summaries():
        yield ""
        yield from [f"{prefix} NVTX result:"] * (thread is None)
        if part.thread != thread:
            yield f'{prefix}   Thread "<unnamed>" (id = {part.thread})'
        if (part.thread, part.domain) != (thread, domain):
            yield f'{prefix}     Domain "{printable(part.domain or "<unnamed>")}"'
        thread, domain = part.thread, part.domain
        yield f'{prefix}       Range "{printable(part.own.name)}"'
        yield from _table(
            style, {"Range:": [part.own], "GPU activities": part.gpu_work * gpu, "API calls": part.calls * api}
        )
        yield from ["No kernels were profiled in this range."] * (gpu and not part.gpu_work)
        yield from ["No API activities were profiled in this range."] * (api and not part.calls)


def _gpu_rows(tables: NvprofTables, is_csv: bool) -> Iterator[list[Any]]:
    trace, work = tables.trace, tables.trace.activities
    is_memset = work.kind == ActivityKind.MEMSET
    columns = [
        work.start,
        work.duration,
        *(getattr(work, f"{part}_{axis}") for part in ("grid", "block") for axis in "xyz"),
        work.registers,
        work.static_shared,
        work.dynamic_shared,
        work.bytes,
        np.where((work.bytes == NULL) | (work.duration == 0), NULL, 1e9 * work.bytes / np.maximum(work.duration, 1)),
        texts(MEMORY_NAMES, np.where(is_memset, work.target_memory, work.source_memory)),
        texts(MEMORY_NAMES, np.where(is_memset, NULL, work.target_memory)),
        device_labels(trace, work.device),
        work.context,
        work.stream,
        texts(tables.labels, tables.label_of),
        work.correlation,
    ]
    for row, kind in zip(map(list, cells(*columns)), work.kind.tolist(), strict=True):
        if not is_csv:
            correlation = row.pop()
            row[-1] += f" [{correlation}]" * (kind == ActivityKind.KERNEL)
            row[-4] = row[-4][:_DEVICE_CHARACTERS]
            row[2:8] = [f"({x} {y} {z})" if x else None for x, y, z in (row[2:5], row[5:8])]
        yield row


def _api_rows(tables: NvprofTables, is_csv: bool, blanks: int) -> Iterator[list[Any]]:
    calls, launch = tables.trace.calls, launch_rows(tables.trace)
    kernels = np.flatnonzero((launch != NULL) & (tables.trace.activities.kind == ActivityKind.KERNEL))
    kernel = texts(tables.labels, take(tables.label_of, max_by(launch[kernels], kernels, len(calls))))
    columns = (calls.start, calls.duration, texts(tables.functions, calls.name), calls.correlation, kernel)
    for start, length, name, correlation, launched in cells(*columns):
        last = [name, correlation] if is_csv else [f"{name} ({launched} [{correlation}])" if launched else name]
        yield [start, length, *[None] * blanks, *last]


def trace_lines(tables: NvprofTables, style: NvprofStyle, gpu: bool, api: bool) -> Iterator[str]:
    middle = ((_SHAPE_IN_CSV if style.is_csv else _SHAPE_IN_TEXT) + _PLACE) * gpu
    rows = list(_api_rows(tables, style.is_csv, len(middle))) if api else []
    rows = sorted(rows + (list(_gpu_rows(tables, style.is_csv)) if gpu else []), key=lambda row: row[0])
    if not rows:
        yield "No kernels were profiled." if gpu else "No API activities were profiled."
        return
    zero = rows[0][0]
    for row in rows:
        row[0] -= zero
    yield from style.lines([*_WHEN, *middle, _NAME, *[NvprofColumn("Correlation_ID", "number")] * style.is_csv], rows)
    if gpu and not style.is_csv:
        yield from _LEGEND.split("\n")


def dependency_lines(rows: list[Dependency], style: NvprofStyle, prefix: str) -> Iterator[str]:
    whole = max(sum(row.critical_ns for row in rows), 1)
    yield from ("", f"{prefix} Dependency Analysis:")
    yield from style.lines(
        _DEPENDENCIES, [[100 * r.critical_ns / whole, r.critical_ns, r.waiting_ns, r.name] for r in rows]
    )
