"""nvprof's ways of printing a table: units in each cell, a unit for each column, and CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gpuwhy.output.exports.table_text import inert
from gpuwhy.output.terminal.screen import printable
from gpuwhy.support.units import half_up

TIME_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}
_SIZES = {"B": 1, "KB": 1 << 10, "MB": 1 << 20, "GB": 1 << 30}
_SCALES = {"time": TIME_UNITS, "size": _SIZES, "speed": {f"{name}/s": size for name, size in _SIZES.items()}}


@dataclass(frozen=True)
class NvprofColumn:
    """`width` is that in text, and `digits` how many characters a time takes."""

    title: str
    kind: Literal["text", "number", "share", "time", "size", "speed"]
    width: int = 0
    digits: int = 8


@dataclass(frozen=True)
class NvprofStyle:
    """`unit` is one of TIME_UNITS, "col" or "auto"."""

    is_csv: bool
    unit: str

    def lines(self, columns: Sequence[NvprofColumn], rows: Sequence[Sequence[Any]], leading: int = 0) -> Iterator[str]:
        """The first `leading` rows, or else all, choose the units."""
        per_cell = self.unit == "auto" and not self.is_csv
        deciding = rows[: leading or None]
        units = ["" if per_cell else self._unit(c, [row[i] for row in deciding]) for i, c in enumerate(columns)]
        if self.is_csv:
            yield ",".join(f'"{column.title}"' for column in columns)
            yield ",".join(units)
            yield from (",".join(map(_csv_cell, columns, units, row)) for row in rows)
            return
        yield _aligned(columns, [column.title for column in columns])
        if not per_cell:
            yield _aligned(columns, units)
        yield from (_aligned(columns, list(map(_text_cell, columns, units, row))) for row in rows)

    def _unit(self, column: NvprofColumn, values: list[Any]) -> str:
        if column.kind not in _SCALES:
            return "%" * (column.kind == "share")
        if column.kind == "time" and self.unit in TIME_UNITS:
            return self.unit
        return _fitting_unit(column, max((value for value in values if value is not None), default=0))


def _fitting_unit(column: NvprofColumn, value: float) -> str:
    scales = _SCALES[column.kind]
    return next((unit for unit, size in reversed(scales.items()) if value >= size), next(iter(scales)))


def _aligned(columns: Sequence[NvprofColumn], cells: list[str]) -> str:
    return "  ".join(cell.rjust(column.width) for column, cell in zip(columns, cells, strict=True)).rstrip()


def _filling(value: float, characters: int) -> str:
    """As many decimals as fit."""
    for decimals in range(characters - 2, -1, -1):
        if len(text := f"{half_up(value):.{decimals}f}") <= characters and decimals:
            return text
    return f"{value:.0e}" if value >= 10 ** (characters - 2) else text


def _is_plain(unit: str, value: float) -> bool:
    return unit in ("ns", "B") and value < 1000


def _csv_cell(column: NvprofColumn, unit: str, value: Any) -> str:
    if value is None:
        return ""
    if column.kind == "text":
        return '"' + inert(str(value)).replace('"', '""') + '"'
    if column.kind == "number" or _is_plain(unit, value):
        return str(int(value))
    return f"{value / _SCALES.get(column.kind, {}).get(unit, 1):f}"


def _text_cell(column: NvprofColumn, unit: str, value: Any) -> str:
    if value is None or column.kind in ("text", "number"):
        return "-" if value is None else printable(str(value))
    if column.kind == "share":
        return f"{value:.2f}{'' if unit else '%'}"
    own_unit = unit or _fitting_unit(column, value)
    number = value / _SCALES[column.kind][own_unit]
    if not unit:
        if own_unit in ("ns", "B"):
            return f"{int(value)}{own_unit}"
        wide = column.digits > NvprofColumn.digits
        return (f"{number:f}" if wide else _filling(number, 6 + (own_unit == "s"))) + own_unit
    if _is_plain(unit, value):
        return str(int(value))
    if number >= 1000 or 0 < number < 0.01:
        return f"{number:.{column.digits - 6}e}"
    return f"{number:f}" if column.digits > NvprofColumn.digits else _filling(number, column.digits)
