"""A sheet as a table, CSV or JSON."""

import csv
import json
import math
import re
from typing import Any, TextIO

from gpuwhy.answers.result_table import ResultTable
from gpuwhy.output.terminal.screen import aligned, printable
from gpuwhy.support.units import half_up

_FORMULA = re.compile(r"\s*[=+@-]")
_WIDEST_CELL = 100


def _text(table: ResultTable, title: str, value: Any) -> str:
    if isinstance(value, float) and title in table.decimals:
        return f"{half_up(value):.{table.decimals[title]}f}"
    return "" if value is None else str(value)


def inert(text: str) -> str:
    """A spreadsheet would run a name that looks like a formula."""
    return printable(f"'{text}" if _FORMULA.match(text) else text)


def write_csv(table: ResultTable, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(inert, table.titles))
    writer.writerows(
        [inert(v) if isinstance(v, str) else _text(table, title, v) for title, v in zip(table.titles, row, strict=True)]
        for row in table.rows
    )


def write_json(table: ResultTable, stream: TextIO) -> None:
    def plain(title: str, value: Any) -> Any:
        if isinstance(value, float):
            return (
                (round(half_up(value), table.decimals[title]) if title in table.decimals else value)
                if math.isfinite(value)
                else None
            )
        return value

    stream.write("[")
    for number, row in enumerate(table.rows):
        cells = {title: plain(title, value) for title, value in zip(table.titles, row, strict=True)}
        stream.write(f"{',' if number else ''}\n  {json.dumps(cells, default=str)}")
    stream.write("\n]\n")


def write_table(table: ResultTable, stream: TextIO) -> None:
    rows, sides = [list(table.titles)], [">"] * len(table.titles)
    for row in table.rows:
        texts = (_text(table, title, value) for title, value in zip(table.titles, row, strict=True))
        rows.append([text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…" for text in texts])
        sides = ["<" if isinstance(value, str) else side for value, side in zip(row, sides, strict=True)]
    rows.insert(1, ["-" * max(map(len, column)) for column in zip(*rows, strict=True)])
    stream.writelines(f" {line}".rstrip() + "\n" for line in aligned(rows, "".join(sides)))


WRITERS = {"table": write_table, "column": write_table, "csv": write_csv, "json": write_json}
