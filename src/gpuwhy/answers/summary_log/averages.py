"""The rows of PyTorch's `key_averages` tables in a log, and what they add up to."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpuwhy.answers.common import Damage
from gpuwhy.causes.log_estimates import rows_of_run, totals_in
from gpuwhy.columns.types import NULL, Times
from gpuwhy.platforms.torch_rows import CUT
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.thresholds import Threshold
from gpuwhy.support.units import duration, listed, percent
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.key_averages import AverageKind, KeyAverages
from gpuwhy.trace.tables.totals import Totals

# A table is not compared if it leaves out more than this share of the GPU's time. This is a judgement: a smaller part
# stays within the noise between two runs.
_MOST_MISSING_TO_COMPARE: Threshold[float] = 0.02


@dataclass(frozen=True)
class LoggedOperator:
    """This is an operator's or annotation's row in PyTorch's table. A time is None if the table has no such column.

    The totals include the rows that were called within, and the GPU's times are those of the activities again.
    """

    name: str
    shapes: str | None
    source: str | None
    calls: int
    self_cpu_ns: int | None
    cpu_total_ns: int | None
    self_gpu_ns: int | None
    gpu_total_ns: int | None


@dataclass(frozen=True)
class LoggedTable:
    """This is the CPU's time in PyTorch's whole profile, and the time of the rows that its table leaves out."""

    self_cpu_ns: int | None
    missing_cpu_ns: int | None
    missing_gpu_ns: int | None


@dataclass(frozen=True)
class Averages:
    """These are the rows of each kind, with the runs added up, and the sums of the whole profile."""

    rows: dict[AverageKind, list[LoggedOperator]]
    table: LoggedTable
    gpu_ns: int | None  # Kernels, copies and memsets took this long.
    printed_gpu_ns: int | None
    shared_names: int  # So many cut names stand for several kernels each.

    def of_kind(self, *kinds: AverageKind) -> list[LoggedOperator]:
        return [row for kind in kinds for row in self.rows.get(kind, [])]

    def by_name(self, *kinds: AverageKind) -> list[LoggedOperator]:
        """Return the rows of these kinds, with those of one name added up over their shapes and stacks."""
        return added_up(replace(row, shapes=None, source=None) for row in self.of_kind(*kinds))


def averages_in(trace: Trace, range_name: str | None) -> KeyAverages:
    """Return the rows of the named run, or of all runs for None."""
    rows = trace[KeyAverages]
    return rows.rows(rows_of_run(trace, rows.run, range_name)) if len(rows) else rows


def averages_of(trace: Trace, range_name: str | None) -> Averages | None:
    """Return what a log has from `key_averages`, or None if it is another tool's."""
    table = averages_in(trace, range_name)
    if not len(table):
        return None
    missing = table.rows(table.kind == AverageKind.MISSING)
    footers = table.rows(table.kind == AverageKind.FOOTER)
    printed = (kind for kind in AverageKind if kind not in (AverageKind.MISSING, AverageKind.FOOTER))
    return Averages(
        rows={kind: added_up(_described(trace, table.rows(table.kind == kind))) for kind in printed},
        table=LoggedTable(_known_sum(footers.self_cpu), _known_sum(missing.self_cpu), _known_sum(missing.self_gpu)),
        gpu_ns=_known_sum(footers.self_gpu),
        printed_gpu_ns=_known_sum(footers.gpu_total),
        shared_names=_count_shared_names(trace, table.rows(table.kind == AverageKind.KERNEL)),
    )


def _count_shared_names(trace: Trace, kernels: KeyAverages) -> int:
    """PyTorch prints one row for each kernel and grouping, so two rows that read alike are two kernels."""
    columns = (kernels.name, kernels.run, kernels.shapes, kernels.source)
    rows = Counter(zip(*(column.tolist() for column in columns), strict=True))
    return len({name for (name, *_), count in rows.items() if count > 1 and trace.strings[name].endswith(CUT)})


def _known_sum(times: Times) -> int | None:
    """Add up the runs that have this time. A run that was profiled on the CPU alone has none for the GPU."""
    known = [time for time in times.tolist() if time != NULL]
    return sum(known) if known else None


def _described(trace: Trace, table: KeyAverages) -> Iterable[LoggedOperator]:
    columns = (table.name, table.shapes, table.source, table.count)
    times = (table.self_cpu, table.cpu_total, table.self_gpu, table.gpu_total)
    for name, shapes, source, count, *own in zip(*(column.tolist() for column in columns + times), strict=True):
        known = (None if time == NULL else time for time in own)
        yield LoggedOperator(trace.text(name) or "", trace.text(shapes), trace.text(source), count, *known)


def added_up(rows: Iterable[LoggedOperator]) -> list[LoggedOperator]:
    """Add up the rows that have the same name, shapes and source."""
    sums: dict[tuple[str, str | None, str | None], LoggedOperator] = {}
    for row in rows:
        key = (row.name, row.shapes, row.source)
        sums[key] = _added(sums[key], row) if key in sums else row
    return list(sums.values())


def _added(first: LoggedOperator, second: LoggedOperator) -> LoggedOperator:
    def plus(one: int | None, other: int | None) -> int | None:
        return other if one is None else one + (other or 0)

    return replace(
        first,
        calls=first.calls + second.calls,
        self_cpu_ns=plus(first.self_cpu_ns, second.self_cpu_ns),
        cpu_total_ns=plus(first.cpu_total_ns, second.cpu_total_ns),
        self_gpu_ns=plus(first.self_gpu_ns, second.self_gpu_ns),
        gpu_total_ns=plus(first.gpu_total_ns, second.gpu_total_ns),
    )


def ranked_operators(averages: Averages) -> tuple[LoggedOperator, ...]:
    """Return the operators by the longer of their self times, or of their totals in a table that has no others."""

    def own_time(row: LoggedOperator) -> int:
        if row.self_cpu_ns is None and row.self_gpu_ns is None:
            return max(row.cpu_total_ns or 0, row.gpu_total_ns or 0)
        return max(row.self_cpu_ns or 0, row.self_gpu_ns or 0)

    return tuple(sorted(averages.of_kind(AverageKind.OPERATOR), key=own_time, reverse=True))


def totals_with_missing_work(trace: Trace, range_name: str | None) -> Totals:
    """Return a log's totals, and as rows of no name the GPU's work that it leaves out, for which calls wait too."""
    table = averages_in(trace, range_name)
    missing = table.rows((table.kind == AverageKind.MISSING) & (table.self_gpu > 0))
    return Totals.join([totals_in(trace, range_name), Totals.of(run=missing.run, total=missing.self_gpu)])


def with_missing_time(quality: tuple[Damage, ...], averages: Averages) -> tuple[Damage, ...]:
    """Let the entry for missing rows say how much time they have, and drop it if they are another run's."""
    table = averages.table
    amounts = []
    if table.missing_cpu_ns:
        amounts.append(f"{_part(table.missing_cpu_ns, table.self_cpu_ns)} of the CPU's time")
    if table.missing_gpu_ns:
        amounts.append(f"{_part(table.missing_gpu_ns, averages.gpu_ns)} of the kernels and copies")
    if not amounts:
        return tuple(damage for damage in quality if damage.kind != "missing-rows")
    meaning = f"The table leaves out rows with {listed(amounts)}; print it with row_limit=-1"
    return tuple(replace(damage, meaning=meaning) if damage.kind == "missing-rows" else damage for damage in quality)


def cut_name_damage(averages: Averages) -> tuple[Damage, ...]:
    meaning = "Kernels whose names PyTorch cut to the same text count as one; raise max_name_column_width"
    return (Damage("cut-name", averages.shared_names, meaning),) if averages.shared_names else ()


def _part(ns: int, whole_ns: int | None) -> str:
    return f"{duration(ns)} ({percent(ns, max(whole_ns or 0, ns))})"


def comparison_cautions(trace: Trace, range_name: str | None) -> list[str]:
    """Return what weakens a comparison of a table's kernels. Refuse a table that leaves out too many of them."""
    averages = averages_of(trace, range_name)
    if not averages:
        is_mixed = "cut-name" in trace.damage
        return ["A log cut the kernels' names, so some may be mixed or unmatched. Print it as CSV."] if is_mixed else []
    missing_ns = averages.table.missing_gpu_ns or 0
    gpu_ns = max(averages.gpu_ns or 0, missing_ns)
    if missing_ns > _MOST_MISSING_TO_COMPARE * gpu_ns:
        raise GpuwhyError(
            f"A table leaves out the kernels and copies of {percent(missing_ns, gpu_ns)} of its GPU time, "
            f"{duration(gpu_ns)}, so its kernels cannot be compared. Print it with row_limit=-1."
        )
    if any(kernel.name.endswith(CUT) for kernel in averages.of_kind(AverageKind.KERNEL)):
        return ["PyTorch cut the kernels' names, so some are mixed or unmatched. Raise max_name_column_width."]
    return []
