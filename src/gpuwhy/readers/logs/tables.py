"""Finds the tables in what nvprof and `nsys stats` print, however it has been saved or pasted since."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

# Longer spellings first. A header is nothing but these, each with an optional unit in brackets.
_TITLES = {
    "share": r"Time ?\(%\)|Time %",
    "total": r"Total Time|Time",
    "count": r"Num Calls|Calls|Instances|Operations|Count",
    "average": r"Average|Avg",
    "shortest": r"Minimum|Min",
    "longest": r"Maximum|Max",
    "type": r"Type|Category",
    "name": r"Name|Operation",
    "start": r"Start",
    "duration": r"Duration",
    "correlation": r"Correlation ID|CorrID",
    **{f"grid_{axis}": f"Gri?d ?{axis}" for axis in "xyz"},
    **{f"block_{axis}": f"Bl(?:oc)?k ?{axis}" for axis in "xyz"},
    "registers": r"Registers Per Thread|Reg/Trd|Regs\*",
    "bytes": r"Bytes|Size",
    "source_memory": r"SrcMemType|SrcMemKd",
    "target_memory": r"DstMemType|DstMemKd",
    "device": r"Device",
    "context": r"Context|Ctx",
    "stream": r"Stream|Strm",
    "result": r"Result",
    "process": r"Pid",
    "thread": r"Tid",
}
_TITLE = re.compile("|".join(f"(?P<{key}>{text})" for key, text in _TITLES.items()), re.IGNORECASE)
_BRACKETED_UNIT = re.compile(r"(.*?) ?\(([^%()]*)\)")
_WORDS_OF_A_TITLE = re.compile(
    r"(?:Total Time|Num Calls|(?:Grid|Block|Avg|Min|Max|Total) Size|Thread Name|[^ (]+)(?: ?\([^()]*\))?", re.IGNORECASE
)
_UNIT = re.compile(r"%|[nuµμm]?s|[KMG]?B(?:/s)?")
_GAP = re.compile(r" {2,}")
_RULE = re.compile(r"[ \t|:+=-]*--[ \t|:+=-]*")
_LABEL = re.compile(r" *([A-Za-z][\w ()]*): +(?=\d)")
_NOISE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\0\ufeff\u200b]")
_MARKER = re.compile(r'"?==(?:\d+|====)== +(.*)')
_NOTHING_PROFILED = re.compile(r'[ "]*(No (?:kernels|API activities) were profiled)')
_DELIMITERS = "\t;|,"
_FEWEST_TITLES = 3
_LONGEST_HEADER = 1000


@dataclass
class LogTable:
    """`columns` are keys of the known titles, or else the titles as they stand. Rows come with their line numbers."""

    titles: list[str]
    columns: list[str]
    units: list[str]
    delimiter: str | None
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    spans: list[int] = field(default_factory=list)
    unreadable: int = 0
    label: str = ""
    indent: int = 0  # empty cells before the first column

    def add(self, number: int, line: str) -> None:
        if _RULE.fullmatch(line):
            self.spans = self.spans or [dashes.start() for dashes in re.finditer("-+", line)]
            return
        if line.lstrip().startswith("=="):
            return
        cells = _delimited(line, self.delimiter)[self.indent :] if self.delimiter else self._aligned(line)
        if not self.rows and self._take_units(cells if self.delimiter else line.split()):
            return
        width = len(self.columns)
        if self.delimiter == "\t" and "type" in self.columns and cells and not cells[0]:
            cells[0] = self.label
        if self.delimiter and len(cells) > width and self.columns[-1] == "name":  # a name with unquoted commas
            cells[width - 1 :] = [f"{self.delimiter} ".join(filter(None, cells[width - 1 :]))]
        numbers = sum(cell[:1].isdigit() for cell in cells)
        timed = next((index for index, column in enumerate(self.columns) if column in ("total", "duration")), 0)
        if len(cells) >= width and numbers >= 2 and cells[timed][:1].isdigit():
            self.label = cells[0] if self.columns[0] == "type" else ""
            self.rows.append((number, [cell.replace("\xa0", " ").strip() for cell in cells[:width]]))
        else:
            self.unreadable += numbers >= _FEWEST_TITLES and 2 * numbers >= len(list(filter(None, cells)))

    def _take_units(self, cells: list[str]) -> bool:
        known = [cell for cell, column in zip(cells, self.columns, strict=False) if not column.startswith("other:")]
        if not any(known) or not all(_UNIT.fullmatch(cell) for cell in known if cell):
            return False
        if not self.delimiter:
            timed = ("share", "total", "average", "shortest", "longest", "start", "duration")
            given = dict(zip((column for column in self.columns if column in timed), cells, strict=False))
            cells = [given.get(column, "") for column in self.columns]
        self.units = (cells + [""] * len(self.columns))[: len(self.columns)]
        return True

    def _aligned(self, line: str) -> list[str]:
        if self.spans and "start" in self.columns:  # the empty cells of a trace show only by their place
            return [line[start:end].strip() for start, end in pairwise([0, *self.spans[1:], None])]
        first = []
        if self.columns[0] == "type":  # nvprof labels only the first row of a group
            label = _LABEL.match(line)
            first, line = [label[1] if label else self.label], line[label.end() if label else 0 :]
        most = len(self.columns) - len(first) - 1
        cells = _GAP.split(line.strip(), most)
        if len(cells) <= most:  # web pages and mail collapse the gaps
            cells = re.split("[ \t\xa0]+", line.strip(), maxsplit=most)
        return first + cells


def _delimited(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell beyond the module's own limit
        cells = [cell.strip('"') for cell in line.split(delimiter)]
    return [cell.strip() for cell in cells]


def _column(title: str) -> tuple[str, str]:
    title = " ".join(unicodedata.normalize("NFKC", title).replace("_", " ").split())
    with_unit = _BRACKETED_UNIT.fullmatch(title)
    title, unit = with_unit.groups() if with_unit else (title, "")
    known = _TITLE.fullmatch(title)
    # The oldest nsys gives the unit only in a heading.
    return str(known.lastgroup) if known else f"other:{title}", unit or "ns" * (title.lower() == "total time")


def _header(line: str) -> LogTable | None:
    if len(line) > _LONGEST_HEADER or re.search(r"\d", line):
        return None
    delimiter = max(_DELIMITERS, key=line.count) if max(map(line.count, _DELIMITERS)) >= 2 else None
    titles = _delimited(line, delimiter) if delimiter else _WORDS_OF_A_TITLE.findall(line.replace("\xa0", " "))
    filled = [index for index, title in enumerate(titles) if title]
    if len(filled) < _FEWEST_TITLES:
        return None
    titles = titles[filled[0] : filled[-1] + 1]
    columns, units = map(list, zip(*map(_column, titles), strict=True))
    known = sum(not column.startswith("other:") for column in columns)
    is_header = known >= _FEWEST_TITLES and (2 * known > len(columns) or delimiter or len(_GAP.findall(line)) >= known)
    return LogTable(titles, columns, units, delimiter, indent=filled[0]) if is_header else None


def find_tables(lines: Iterable[str]) -> Iterator[LogTable | str]:
    """Each table once it is whole, and the text of nvprof's own `==PID==` lines, in their order."""
    table = None
    for number, raw in enumerate(lines, start=1):
        line = _NOISE.sub("", raw).rstrip("\r\n ")
        if not line.strip():
            continue
        marker = _MARKER.match(line.lstrip()) or _NOTHING_PROFILED.match(line)
        header = None if marker else _header(line)
        if marker or header or "stats report" in line or line.lstrip().startswith("** "):
            yield from filter(None, [table, marker and marker[1].rstrip('",;\t')])
            table = header
        elif table:
            table.add(number, line)
    if table:
        yield table
