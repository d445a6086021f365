"""The content of the table by operator, which is that of `kernels` with each row's FLOPs and bytes."""

from typing import Any

from gpuwhy.answers.kernels.groups import KernelGroup
from gpuwhy.answers.kernels.listing import KernelListing
from gpuwhy.answers.timeline.side_views import KernelViews
from gpuwhy.output.html.event_groups import packed_groups
from gpuwhy.output.html.roofline import roofline
from gpuwhy.output.html.tables import TableColumn
from gpuwhy.output.html.timeline_data import TimelineData
from gpuwhy.output.terminal.bound_text import flops_text, is_all
from gpuwhy.output.terminal.kernel_columns import BYTES, FLOPS, Column
from gpuwhy.output.terminal.kernel_table import cells_of, filled_columns, group_label
from gpuwhy.output.terminal.kernels_text import (
    OFF_THE_PATH,
    is_bound_by_kernels,
    kernels_notes,
    kernels_verdict,
    time_of_kernels,
)
from gpuwhy.output.terminal.screen import printable
from gpuwhy.support.units import size

_LONGEST_NAME = 600
_LONGEST_LABEL = 80


def operators(kernels: KernelViews | None, timeline: TimelineData) -> dict[str, Any] | None:
    if not kernels:
        return None
    listing = kernels.listing
    groups = listing.groups
    title = time_of_kernels(listing)
    return {
        "title": title[0].upper() + title[1:],
        "note": "pick one to see its kernels in the timeline",
        "summary": " ".join(kernels_verdict(listing)),
        "warning": "" if is_bound_by_kernels(listing) else OFF_THE_PATH,
        "notes": list(kernels_notes(listing, groups)),
        "nameTitle": listing.by,
        "labels": [printable(group_label(listing, group, _LONGEST_LABEL)) for group in groups],
        "names": [printable(group.name[:_LONGEST_NAME]) for group in groups],
        "columns": _columns(listing),
        "rowOfEvent": packed_groups(timeline, kernels.events, kernels.group),
        "roofline": roofline(kernels, timeline),
    }


def _columns(listing: KernelListing) -> list[TableColumn]:
    groups = listing.groups
    cells = [row | _work_cells(group, listing) for row, group in zip(cells_of(listing, groups), groups, strict=True)]

    def content(column: Column) -> TableColumn:
        values = [column.figure(group) or 0 for group in groups] if column.figure else None
        return {"title": column.title, "cells": [row[column] for row in cells], "values": values}

    return [*map(content, filled_columns(listing, cells))]


def _work_cells(group: KernelGroup, listing: KernelListing) -> dict[Column, str]:
    """Give a group's work, which is a lower limit if some of its kernels have no shapes."""
    least = "\N{GREATER-THAN OR EQUAL TO} " if group.shaped_ns and not is_all(group.shaped_ns, group.ns) else ""
    return {
        FLOPS: least + flops_text(group.needed_flops / listing.instances) if group.needed_flops else "",
        BYTES: least + size(group.bytes / listing.instances) if group.bytes else "",
    }
