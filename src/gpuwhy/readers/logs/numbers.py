"""The numbers of a log's table, in whichever locale wrote them."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from gpuwhy.readers.logs.tables import LogTable
from gpuwhy.support.errors import UnreadableError

_NANOSECONDS = {"ns": 1, "nsec": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "usec": 10**3, "ms": 10**6, "msec": 10**6}
_NANOSECONDS |= {"s": 10**9, "sec": 10**9}
_BYTES = {"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
TIMES = ("total", "average", "shortest", "longest", "start", "duration")
_WHOLE: tuple[str, ...] = ("count", "correlation", "registers", "context", "stream", "result", "process", "thread")
_WHOLE += tuple(f"{part}_{axis}" for part in ("grid", "block") for axis in "xyz")
_CELL = re.compile(r"(\d[\d.,'\u2019_ \xa0\u202f\u2009]{0,40}?)([eE][+-]?\d{1,2})?[ \xa0\u202f]?([a-zA-Zµμ%]{0,4})")
_ONLY_GROUPS = re.compile("['\u2019_ \xa0\u202f\u2009]")
# Groups of three, of four as in East Asia, and of two before the last three as in India.
_SPELLINGS = {
    point: re.compile(
        rf"(\d+|[1-9]\d{{0,2}}(?:{g}\d{{3}})+|[1-9]\d{{0,3}}(?:{g}\d{{4}})+|[1-9]\d?(?:{g}\d\d)+{g}\d{{3}})(?:[{point}](\d+))?"
    )
    for point, g in ((".", ","), (",", r"\."))
}
_MISSING = ("", "-", "None", "N/A")
_LARGEST = 2**62
_ROUNDING = Decimal("0.02")


@dataclass(frozen=True)
class Numbers:
    """By column: nanoseconds, bytes or plain numbers, with None for an empty cell."""

    values: dict[str, list[Decimal | None]]
    start_resolution_ns: Decimal
    lost_rows: frozenset[int]


def read_numbers(table: LogTable) -> Numbers:
    """A point and a comma can each be the decimal mark. The reading that makes sense of more rows wins."""
    with_point, with_comma = (_Reading(table, point).numbers() for point in ".,")
    if len(with_point.lost_rows) != len(with_comma.lost_rows):
        return min(with_point, with_comma, key=lambda numbers: len(numbers.lost_rows))
    for column, values in with_point.values.items():
        for row, pair in enumerate(zip(values, with_comma.values[column], strict=True)):
            if pair[0] != pair[1] and column != "share" and row not in with_point.lost_rows & with_comma.lost_rows:
                line, cells = table.rows[row]
                raise UnreadableError(
                    f"has '{cells[table.columns.index(column)]}' on line {line}, where the mark could be a decimal one "
                    "or could group digits. Print the table again with LC_ALL=C."
                )
    return with_point


class _Reading:
    def __init__(self, table: LogTable, point: str) -> None:
        self.table, self.spelling = table, _SPELLINGS[point]
        self.lost: set[int] = set()
        self.resolution = Decimal(0)
        # A KB is 1024 bytes to nvprof and 1000 to nsys.
        kilo = 1000 if "corrid" in map(str.lower, table.titles) else 1024
        self.sizes = _BYTES | {"KB": kilo, "MB": kilo**2, "GB": kilo**3}

    def numbers(self) -> Numbers:
        values = {
            column: [self.value(row, index) for row in range(len(self.table.rows))]
            for index, column in enumerate(self.table.columns)
            if column in (*TIMES, *_WHOLE, "share", "bytes")
        }
        for row, (total, count, average) in enumerate(
            zip(*(values.get(column, ()) for column in ("total", "count", "average")), strict=False)
        ):
            if total and count and average and not total / 2 <= (average + 1) * count <= 2 * (total + count):
                self.lost.add(row)
        return Numbers(values, self.resolution, frozenset(self.lost))

    def value(self, row: int, index: int) -> Decimal | None:
        column, cell = self.table.columns[index], self.table.rows[row][1][index]
        if cell in _MISSING:
            return None
        parts = _CELL.fullmatch(cell if cell.isascii() else unicodedata.normalize("NFKC", cell))
        digits = parts and self.spelling.fullmatch(_ONLY_GROUPS.sub("", parts[1]))
        if parts and digits and (scale := self.scale(row, index, parts[3])):
            number = Decimal(f"{re.sub('[.,]', '', digits[1])}.{digits[2] or ''}{parts[2] or ''}")
            if column == "start":
                self.resolution = max(self.resolution, scale * Decimal(10) ** int(number.as_tuple().exponent))
            fits = number <= 100 + _ROUNDING if column == "share" else number * scale < _LARGEST
            if fits and (column not in _WHOLE or number % 1 == 0):
                return number * scale
        self.lost.add(row)
        return None

    def scale(self, row: int, index: int, unit: str) -> int | None:
        table, column = self.table, self.table.columns[index]
        if column == "bytes":
            return self.sizes.get(unit or table.units[index])
        if column not in TIMES:
            return 1 if unit in ("", "%") else None
        # Old releases of nsys give the unit of the total alone.
        unit = (
            unit
            or table.units[index]
            or (table.units[table.columns.index("total")] if "total" in table.columns else "")
        )
        if not unit:
            line, cells = table.rows[row]
            raise UnreadableError(
                f"has the time '{cells[index]}' on line {line} with no unit. Keep the row of units under the header."
            )
        return _NANOSECONDS.get(unit.lower())
