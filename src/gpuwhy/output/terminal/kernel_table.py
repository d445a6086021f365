"""The table of a listing of kernels, with as many columns as the trace fills and the screen holds."""

from collections.abc import Mapping, Sequence

from gpuwhy.answers.kernels.groups import KernelGroup
from gpuwhy.answers.kernels.listing import KernelListing
from gpuwhy.output.terminal import kernel_columns as known
from gpuwhy.output.terminal.bound_text import MATH_NAMES, bound_phrase, byte_rate, flop_rate, waves_text
from gpuwhy.output.terminal.kernel_columns import Column
from gpuwhy.output.terminal.screen import Screen, aligned, with_end_cut, with_start_cut
from gpuwhy.platforms.kernel_names import short_name
from gpuwhy.support.units import duration, percent

_LEAST_NAME_WIDTH = 24
_LONGEST_NAME = 64
# These units have a column only if some row uses this share of them.
_SHOWN_FROM = {known.FP32: 0.3, known.FP64: 0.1, known.L1: 0.3, known.L2: 0.3, known.PCIE: 0.1}
# Where the counters make the table too wide, columns go in this order.
_DISPENSABLE = (
    *(known.WAVES, known.OCCUPANCY, known.FAMILY, known.RUNS, known.KERNELS),
    *(known.FP32, known.L1, known.L2, known.REACHES, known.OF_PATH),
    *(known.FP64, known.PCIE, known.MEMORY_RATE, known.SMS, known.TENSOR),
)


def has_critical_path(listing: KernelListing) -> bool:
    """Without API calls, nothing shows which kernels the program waited for."""
    return all(damage.kind != "no-api-calls" for damage in listing.quality)


def show_kernel_table(screen: Screen, listing: KernelListing, shown: Sequence[KernelGroup]) -> None:
    """Show the columns that any row has a value for. The names get the width that is left."""
    cells = cells_of(listing, shown)
    if rest := listing.groups[len(shown) :]:
        critical = percent(sum(group.critical_ns for group in rest), listing.wall_ns)
        cells.append(
            {known.TIME: duration(sum(group.ns for group in rest) / listing.instances), known.OF_PATH: critical}
        )
    columns = filled_columns(listing, cells)
    if _units_shown(shown):
        wanted = max(len(group_label(listing, group, _LEAST_NAME_WIDTH)) for group in shown)
        columns = _fitting(columns, cells, screen.width - wanted)
    figures = _figures(columns, cells)
    align = "".join("<" if column.is_left_aligned else ">" for column in columns)
    width = min(max(screen.width - _width(columns, cells), _LEAST_NAME_WIDTH), _LONGEST_NAME)
    names = [listing.by, *(group_label(listing, group, width) for group in shown)]
    names += [f"{len(rest):,} more (--all)"] if rest else []
    screen.table([(name, *row) for name, row in zip(names, figures, strict=True)], "<" + align, has_header=True)


def cells_of(listing: KernelListing, groups: Sequence[KernelGroup]) -> list[dict[Column, str]]:
    """Return each group's cells by column."""
    units = _units_shown(groups)
    return [_cells(listing, group) | _unit_cells(group, units) for group in groups]


def filled_columns(listing: KernelListing, cells: Sequence[Mapping[Column, str]]) -> list[Column]:
    columns = [column for column in cells[0] if any(row.get(column) for row in cells)]
    return [column for column in columns if column is not known.OF_PATH or has_critical_path(listing)]


def _figures(columns: Sequence[Column], cells: Sequence[Mapping[Column, str]]) -> list[Sequence[str]]:
    return [[column.title for column in columns], *([row.get(column, "") for column in columns] for row in cells)]


def _width(columns: Sequence[Column], cells: Sequence[Mapping[Column, str]]) -> int:
    """Return the width of the table without its names."""
    return len(aligned(_figures(columns, cells), "<" * len(columns))[0]) + len("  ") * 2


def _fitting(columns: list[Column], cells: Sequence[Mapping[Column, str]], width: int) -> list[Column]:
    idle = [column for column in columns if all(row.get(column, "") in ("", "0%", "<1%") for row in cells)]
    for needless in (*idle, *_DISPENSABLE):
        if _width(columns, cells) > width:
            columns = [column for column in columns if column is not needless]
    return columns


def _units_shown(groups: Sequence[KernelGroup]) -> list[Column]:
    def is_shown(unit: Column) -> bool:
        return any(share is not None and share >= _SHOWN_FROM.get(unit, 0) for share in map(unit.figure_of, groups))

    return list(filter(is_shown, known.UNITS))


def _unit_cells(group: KernelGroup, units: Sequence[Column]) -> dict[Column, str]:
    shares = {unit: unit.figure_of(group) for unit in units}
    cells = {unit: "" if share is None else percent(share, 1) for unit, share in shares.items()}
    rate = known.MEMORY_RATE.figure_of(group)
    return cells | {known.MEMORY_RATE: "" if rate is None else "<1" if 0 < rate < 1 else f"{rate:,.0f}"}


def group_label(listing: KernelListing, group: KernelGroup, width: int) -> str:
    """Shorten a name. The end of a module's path tells most, and an operator keeps its namespace."""
    if group.name == group.kernel:
        return short_name(group.name, width)
    return with_start_cut(group.name, width) if listing.by == "module" else with_end_cut(group.name, width)


def _cells(listing: KernelListing, group: KernelGroup) -> dict[Column, str]:
    runs = group.runs / listing.instances
    cells = {
        known.TIME: duration(group.ns / listing.instances),
        known.OF_PATH: percent(group.critical_ns, listing.wall_ns),
        known.RUNS if listing.by == "kernel" else known.KERNELS: f"{runs:,.0f}" if runs >= 1 else "<1",
    }
    has_limits = listing.total.limit_share is not None or (listing.has_shapes and listing.total.least_ns > 0)
    has_limits = has_limits or listing.total.judged_ns > 0
    if not has_limits:
        cells[known.FAMILY] = "" if group.family == "other" else group.family
    if listing.total.limit_share is None:
        cells[known.OCCUPANCY] = "" if group.occupancy is None else percent(group.occupancy, 1)
        cells[known.WAVES] = "" if group.waves is None else waves_text(group.waves)
    cells[known.BOUND] = "" if group.bound == "unknown" and not has_limits else bound_phrase(group)
    if has_limits:
        cells[known.OF_LIMIT] = "" if group.limit_share is None else percent(group.limit_share, 1)
        cells[known.REACHES] = _rate(group) if listing.total.limit_share else ""
    return cells


def _rate(group: KernelGroup) -> str:
    """Give the rate that is nearer to its peak. A measured rate of the memory has a column of its own."""
    if group.compute_share is None or group.memory_share is None or not group.shaped_ns:
        return ""
    if group.hardware and (group.memory_share > group.compute_share or not group.math):
        return ""
    if group.memory_share > group.compute_share:
        return byte_rate((group.bytes or 0) / group.shaped_ns)
    math = f" in {MATH_NAMES[group.math]}" if group.math else ""
    return flop_rate((group.needed_flops or 0) / group.shaped_ns) + math
