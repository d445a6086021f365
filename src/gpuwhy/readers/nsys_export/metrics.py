"""The samples that `nsys profile --gpu-metrics-devices` takes of each GPU's counters."""

from collections.abc import Hashable, Mapping

import numpy as np

from gpuwhy.columns.arrays import find, group_ids, last_rows, median, order_by, run_starts, take
from gpuwhy.columns.types import NULL, Floats, Ids, Integers, Rows, Times
from gpuwhy.readers.nsys_export.optional_tables import Export
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.counters import Counters

# Names differ between releases and sets of metrics. Later releases add the unit, as in "SMs Active [Throughput %]".
_NAMES = {
    "multiprocessors": ("sm active", "sms active"),
    "warps": ("compute warps in flight", "compute warps"),
    "issue": ("sm issue", "sm issue active"),
    "tensor": ("tensor active", "sm tensor pipe active"),
    "fp32": ("sm fma pipe throughput",),
    "fp64": ("sm fp64 pipe active",),
    "l1": ("l1 throughput",),
    "l2": ("l2 throughput",),
    "memory_read": ("dram read throughput", "dram read bandwidth", "gpu memory read bandwidth"),
    "memory_write": ("dram write throughput", "dram write bandwidth", "gpu memory write bandwidth"),
    "link_in": ("pcie rx throughput", "pcie read bandwidth"),
    "link_out": ("pcie tx throughput", "pcie write bandwidth"),
    "clock": ("gpc clock frequency",),
}
_COLUMNS = tuple(_NAMES)
_COLUMN_NUMBERS = {name: number for number, names in enumerate(_NAMES.values()) for name in names}
_UNITS = ("", "throughput %]", "mhz]")
_GPU_BITS = 0xFF  # The lowest byte of a `typeId` is the GPU's id in TARGET_INFO_GPU.
_LARGEST_PERCENTAGE = 200  # Counters that are read a moment apart give a little over 100, and damage gives anything.
# A sample lasts until the next, unless that comes so many usual intervals later. This is a judgement: the intervals
# of real exports vary by a fifth, and one lost sample doubles them.
_LONGEST_INTERVAL: Threshold[float] = 1.5


def sampled_counters(export: Export, devices: Mapping[Hashable, int]) -> Counters:
    """Return the samples that lie within a finished trace. `devices` has the trace's id for each of Nsight's own.

    An export has a row for each metric of each sample, often tens of millions. So only one of its columns is held at a
    time, and is reduced before the next is read.
    """
    types, metrics, columns = _known_metrics(export, devices)
    if not len(types):
        return Counters.of()
    column, device = _meanings(export, types, metrics, columns, devices)
    times = _column(export, "timestamp")
    if len(times) != len(column) or not len(times):
        return Counters.of()
    first_rows = np.flatnonzero(run_starts(times, device))
    start, device = times[first_rows], device[first_rows]
    del times
    values = _column(export, "value")
    if len(values) != len(column):
        return Counters.of()
    sample = group_ids(device, start)  # The rows of one sample are usually side by side, but need not be.
    examples = last_rows(sample)
    filled = {
        _COLUMNS[number]: _gathered(values, np.flatnonzero(column == number), first_rows, sample, _COLUMNS[number])
        for number in set(columns.tolist())
    }
    del values
    return _within_trace(export, start[examples], device[examples], filled)


def _column(export: Export, name: str) -> Integers:
    return export.integers("GPU_METRICS", name)[name]


def _known_metrics(export: Export, devices: Mapping[Hashable, int]) -> tuple[Integers, Integers, Integers]:
    """Return the `typeId`, the `metricId` and the column's number of each metric that the table has a column for."""
    described = export.rows(
        "select cast(typeId as integer), cast(metricId as integer), lower(cast(metricName as text)) "
        "from TARGET_INFO_GPU_METRICS"
    )
    known = []
    for kind, metric, title in described:
        name, _, unit = (title or "").partition(" [")
        if None not in (kind, metric) and name in _COLUMN_NUMBERS and unit in _UNITS and kind & _GPU_BITS in devices:
            known.append((kind, metric, _COLUMN_NUMBERS[name]))
    types, metrics, columns = np.array(known, np.int64).reshape(-1, 3).T.copy()
    return types, metrics, columns


def _meanings(
    export: Export, types: Integers, metrics: Integers, columns: Integers, devices: Mapping[Hashable, int]
) -> tuple[Ids, Ids]:
    """Return for each row its column's number and its device, either of which can be NULL."""
    kinds, kind_of_metric = np.unique(types, return_inverse=True)
    numbers, number_of_metric = np.unique(metrics, return_inverse=True)
    kind = _places(kinds, _column(export, "typeId"))
    number = _places(numbers, _column(export, "metricId"))
    if len(kind) != len(number):
        return kind[:0], kind[:0]
    # The last row and the last column are for NULL.
    grid = np.full((len(kinds) + 1, len(numbers) + 1), NULL, np.int8)
    grid[kind_of_metric, number_of_metric] = columns
    device = np.array([*(devices[each & _GPU_BITS] for each in kinds.tolist()), NULL], np.int16)
    return grid[kind, number], device[kind]


def _places(known: Integers, values: Integers) -> Ids:
    return find((known,), (values,)).astype(np.int16)


def _gathered(values: Integers, rows: Rows, first_rows: Rows, sample: Ids, column: str) -> Floats:
    """Return one metric for each sample, from the rows that hold it."""
    gathered = np.full(int(sample.max()) + 1, np.nan)
    readings = take(values, rows)
    scaled = _hertz(readings) if column == "clock" else _shares(readings)
    gathered[sample[np.searchsorted(first_rows, rows, "right") - 1]] = scaled
    return gathered


def _shares(percentages: Integers) -> Floats:
    return np.where((percentages >= 0) & (percentages <= _LARGEST_PERCENTAGE), percentages / 100, np.nan)


def _hertz(readings: Integers) -> Floats:
    """The clock is in hertz even where its name says MHz. It is a field of 32 bits, which can come out negative."""
    hertz = readings % 2**32
    return np.where((readings == NULL) | (hertz < 10**6), np.nan, hertz)


def _within_trace(export: Export, start: Times, device: Ids, filled: dict[str, Floats]) -> Counters:
    """A sample that reaches outside is left out, since its means would not hold for a part of it."""
    trace = export.trace
    zero = trace.origin.zero_ns
    last = zero + max(int(table.end.max(initial=0)) for table in (trace.calls, trace.activities, trace.ranges))
    end = np.full(len(start), NULL)
    for each in set(np.unique(device).tolist()) - {NULL}:
        rows = np.flatnonzero((device == each) & (start >= zero) & (start <= last))
        rows = rows[order_by(start[rows])]
        end[rows] = _ends(start[rows])
    kept = np.flatnonzero((end != NULL) & (end <= last))
    kept = kept[order_by(start[kept])]
    columns = {name: filled.pop(name)[kept] for name in list(filled)}
    return Counters.of(start=start[kept] - zero, end=end[kept] - zero, device=device[kept], **columns)


def _ends(start: Times) -> Times:
    """Return when each sample ends. A timestamp is taken for a start, which makes real samples fit their kernels."""
    if len(start) < 2:
        return np.full(len(start), NULL)
    intervals = np.diff(start)
    usual = median(intervals)
    ends: Times = start + np.concatenate([np.where(intervals > _LONGEST_INTERVAL * usual, usual, intervals), [usual]])
    return ends
