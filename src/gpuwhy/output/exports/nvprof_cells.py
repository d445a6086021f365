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
_WHOLE_UNITS = ("ns", "B")
_USUAL_DIGITS = 8
# In a cell with its own unit, a number and a unit of two letters fill the usual width together.
_DIGITS_BESIDE_UNIT = 6
# Under a column's unit, nvprof writes a number outside these bounds with an exponent.
_EXPONENT_BELOW = 0.01
_EXPONENT_FROM = 1000
_EXPONENT_CHARACTERS = len("1.e+00")


@dataclass(frozen=True)
class NvprofColumn:
    """A column is `width` characters wide in text, and a number in it takes `digits` characters."""

    title: str
    kind: Literal["text", "number", "share", "time", "size", "speed"]
    width: int = 0
    digits: int = _USUAL_DIGITS

    @property
    def is_wide(self) -> bool:
        """A wide column has room for six decimals, whatever the number."""
        return self.digits > _USUAL_DIGITS


@dataclass(frozen=True)
class NvprofStyle:
    """A style is what --csv and -u ask for. `unit` is one of TIME_UNITS, "col" or "auto"."""

    is_csv: bool
    unit: str

    def lines(self, columns: Sequence[NvprofColumn], rows: Sequence[Sequence[Any]], leading: int = 0) -> Iterator[str]:
        """Yield a table's lines. The columns' units suit the first `leading` rows, or all rows if that is 0."""
        has_unit_in_each_cell = self.unit == "auto" and not self.is_csv
        units = [""] * len(columns) if has_unit_in_each_cell else self._units(columns, rows[: leading or None])
        if self.is_csv:
            yield ",".join(f'"{column.title}"' for column in columns)
            yield ",".join(units)
            for row in rows:
                yield ",".join(map(_csv_cell, columns, units, row))
            return
        yield _aligned(columns, [column.title for column in columns])
        if not has_unit_in_each_cell:
            yield _aligned(columns, units)
        for row in rows:
            yield _aligned(columns, list(map(_text_cell, columns, units, row)))

    def _units(self, columns: Sequence[NvprofColumn], rows: Sequence[Sequence[Any]]) -> list[str]:
        return [self._unit(column, [row[index] for row in rows]) for index, column in enumerate(columns)]

    def _unit(self, column: NvprofColumn, values: list[Any]) -> str:
        if column.kind not in _SCALES:
            return "%" if column.kind == "share" else ""
        if column.kind == "time" and self.unit in TIME_UNITS:
            return self.unit
        largest = max((value for value in values if value is not None), default=0)
        return _fitting_unit(column, largest)


def _fitting_unit(column: NvprofColumn, value: float) -> str:
    """Return the largest unit that the value reaches, or else the smallest."""
    scales = _SCALES[column.kind]
    for unit, size in reversed(scales.items()):
        if value >= size:
            return unit
    return next(iter(scales))


def _aligned(columns: Sequence[NvprofColumn], cells: list[str]) -> str:
    return "  ".join(cell.rjust(column.width) for column, cell in zip(columns, cells, strict=True)).rstrip()


def _filling(value: float, characters: int) -> str:
    """Write a number with as many decimals as fit into `characters`, and with an exponent if none fit."""
    for decimals in range(characters - len("0."), 0, -1):
        text = f"{half_up(value):.{decimals}f}"
        if len(text) <= characters:
            return text
    return f"{value:.0e}" if value >= 10 ** (characters - len(".0")) else f"{half_up(value):.0f}"


def _is_small_and_whole(unit: str, value: float) -> bool:
    return unit in _WHOLE_UNITS and value < _EXPONENT_FROM


def _csv_cell(column: NvprofColumn, unit: str, value: Any) -> str:
    if value is None:
        return ""
    if column.kind == "text":
        return '"' + inert(str(value)).replace('"', '""') + '"'
    if column.kind == "number" or _is_small_and_whole(unit, value):
        return str(int(value))
    if column.kind == "share":
        return f"{value:f}"
    return f"{value / _SCALES[column.kind][unit]:f}"


def _text_cell(column: NvprofColumn, unit: str, value: Any) -> str:
    """Write a value in its column's `unit`, or with a unit of its own if that is empty."""
    if value is None:
        return "-"
    if column.kind in ("text", "number"):
        return printable(str(value))
    if column.kind == "share":
        return f"{value:.2f}" if unit else f"{value:.2f}%"
    return _in_unit(column, unit, value) if unit else _with_own_unit(column, value)


def _with_own_unit(column: NvprofColumn, value: float) -> str:
    unit = _fitting_unit(column, value)
    if unit in _WHOLE_UNITS:
        return f"{int(value)}{unit}"
    number = value / _SCALES[column.kind][unit]
    if column.is_wide:
        return f"{number:f}{unit}"
    characters = _DIGITS_BESIDE_UNIT + 1 if unit == "s" else _DIGITS_BESIDE_UNIT
    return _filling(number, characters) + unit


def _in_unit(column: NvprofColumn, unit: str, value: float) -> str:
    if _is_small_and_whole(unit, value):
        return str(int(value))
    number = value / _SCALES[column.kind][unit]
    if number >= _EXPONENT_FROM or 0 < number < _EXPONENT_BELOW:
        return f"{number:.{column.digits - _EXPONENT_CHARACTERS}e}"
    return f"{number:f}" if column.is_wide else _filling(number, column.digits)
