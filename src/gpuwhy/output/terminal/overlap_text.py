"""Overlap of copies and kernels, in a trace or in an ideal pipeline."""

import math

from gpuwhy.answers.overlap.overlap import Overlap
from gpuwhy.answers.overlap.pipeline import STAGES, Pipeline, PipelineSweep
from gpuwhy.output.terminal.screen import Screen, command
from gpuwhy.support.units import counted, duration, percent, size

_REASONS = {
    "pageable": "pageable memory blocks the host",
    "default_stream": "the legacy default stream keeps them and the kernels apart",
    "same_stream": "they are in the same stream as the kernel before or after",
    "sync": "the host waited between issuing them and the kernels",
    "event": "an event orders them against the kernels",
    "copy_bound": "they queued behind other copies until the kernels ran out",
    "issue_order": "no kernel had been issued that could run beside them",
    "no_kernel": "no kernel runs on that device",
}
_SYMBOLS = "123456789abcdefghijklmnopqrstuvwxyz"


def _fit(copies: float) -> str:
    if copies < 1:
        return (
            f"Only {copies:.2g} of an upload fits behind each kernel, so even one per kernel makes the run copy-bound."
        )
    return f"{copies:.1f} uploads fit behind each kernel; {math.floor(copies) + 1} per kernel make the run copy-bound."


def show_overlap(screen: Screen, result: Overlap, file: str) -> None:
    total = result.hidden_copy_ns + result.exposed_copy_ns
    if not result.directions:
        screen.paragraph("There are no copies to or from a GPU here, so nothing can overlap.", style="bold")
        return
    screen.paragraph(
        f"{percent(result.hidden_copy_ns, total)} of {duration(total)} of copying is hidden behind kernels",
        style="bold",
    )
    if result.copies_per_kernel:
        typical = (duration(ns or 0) for ns in (result.typical_upload_ns, result.typical_kernel_ns))
        screen.paragraph(
            "{} A typical upload takes {} and a typical kernel {}.".format(_fit(result.copies_per_kernel), *typical)
        )
    screen.line()
    rows = [
        (
            d.direction,
            f"{d.copies:,}",
            size(d.bytes),
            duration(d.hidden_ns),
            duration(d.exposed_ns),
            percent(d.engine_use, 1),
        )
        for d in result.directions
    ]
    screen.table([("", "copies", "size", "hidden", "exposed", "engine busy"), *rows], "<>>>>>", has_header=True)
    if result.exposures:
        screen.heading("Why copies are exposed")
        screen.table(
            [
                (duration(e.exposed_ns), counted(e.copies, "copy", "copies"), _REASONS[e.reason])
                for e in result.exposures
            ],
            ">><",
        )
    if result.sweep:
        _sweep(screen, result.sweep)
    if result.exposures and (worst := result.exposures[0].worst):
        screen.next(command("explain", file, result.range, worst))


def _sweep(screen: Screen, sweep: PipelineSweep) -> None:
    best, times = sweep.best, {(layout.streams, layout.chunks): layout.predicted_ns for layout in sweep.layouts}
    if best.predicted_ns >= sweep.recorded_ns:
        screen.heading("No other count of chunks or streams is predicted to be faster")
        return
    screen.heading(
        f"Best pipeline for one pass: {counted(best.chunks, 'chunk')} in {counted(best.streams, 'stream')}, "
        f"{duration(best.predicted_ns)} (now {duration(sweep.recorded_ns)})"
    )
    chunks = sorted({count for _, count in times})[: (screen.width - 14) // 11]
    rows = [
        (
            counted(streams, "stream"),
            *(duration(times[streams, count]) if (streams, count) in times else "" for count in chunks),
        )
        for streams in sorted({streams for streams, _ in times})
    ]
    screen.table([("chunks", *map(str, chunks)), *rows], "<" + ">" * len(chunks), has_header=True)
    screen.paragraph(f"Assumes {sweep.assumption}.", "  ")


def show_pipeline(screen: Screen, result: Pipeline) -> None:
    screen.paragraph(_fit(result.copies_per_kernel), style="bold")
    limit = "too few streams" if result.limit == "streams" else f"the {result.limit}s"
    screen.paragraph(
        f"{counted(result.chunks, 'chunk')} in {counted(result.streams, 'stream')}: "
        f"{duration(result.predicted_ns)}, against {duration(result.serial_ns)} in one stream. "
        f"The limit is {limit}; {duration(result.exposed_copy_ns)} of copying is exposed."
    )
    screen.line()
    columns, end = screen.width - 14, duration(result.predicted_ns)
    lanes = {stage: ["·"] * columns for stage in STAGES if any(slot.stage == stage for slot in result.schedule)}
    for slot in result.schedule:
        first = min(round(columns * slot.start_ns / result.predicted_ns), columns - 1)
        stop = max(round(columns * slot.end_ns / result.predicted_ns), first + 1)
        lanes[slot.stage][first:stop] = _SYMBOLS[slot.chunk % len(_SYMBOLS)] * (stop - first)
    screen.table([*((stage, "".join(lane)) for stage, lane in lanes.items()), ("", "0" + end.rjust(columns - 1))], "<<")
