"""Reads a SQLite file straight into columns, and never changes it."""

import itertools
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from gpuwhy import _core
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.compact import constant
from gpuwhy.columns.types import NULL
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.support.errors import UnreadableError


def is_database(stream: InputStream) -> bool:
    return stream.head.startswith(b"SQLite format 3\0")


@contextmanager
def opened_database(file: Path) -> Iterator["Database"]:
    """Open a database. Damage that the block comes across is raised as UnreadableError."""
    try:
        yield Database(file)
    # SQLite's message about a damaged schema quotes that schema's bytes.
    except (sqlite3.Error, UnicodeDecodeError, OSError) as error:
        raise UnreadableError("is a damaged or cut-off SQLite file. Copy or export it again.") from error


def has_table(stream: InputStream, table: str) -> bool:
    """Tell whether a stream is a database with this table."""
    if not is_database(stream):
        return False
    with opened_database(stream.as_file()) as database:
        return table in database


class Database:
    def __init__(self, path: Path) -> None:
        # Without `immutable`, reading a database in WAL mode creates files beside it.
        has_log = Path(f"{path}-wal").exists()
        self._uri = f"{path.resolve().as_uri()}?mode=ro{'' if has_log else '&immutable=1'}"
        pages_are_all = not has_log and not Path(f"{path}-journal").exists()
        self._pages = str(path) if pages_are_all else None
        self._tables = dict(self.rows("select name, rootpage from sqlite_master where type = 'table'"))
        # Some exports add a version to a table's name.
        matches = filter(None, (re.fullmatch(r"(\w+)_V\d", str(name)) for name in sorted(self._tables, key=str)))
        self._versioned = {match[1]: match[0] for match in matches if match[1] not in self._tables}

    def __contains__(self, table: str) -> bool:
        return table in self._tables

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.rows("select name from pragma_table_info(?)", table)}

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """For small results: these are Python objects."""
        return list(self.each_row(query, *parameters))

    def each_row(self, query: str, *parameters: object) -> Iterator[Any]:
        connection = sqlite3.connect(self._uri, uri=True)
        connection.text_factory = lambda data: data.decode(errors="replace")
        try:
            yield from connection.execute(query, parameters)
        finally:
            connection.close()

    def integers(self, table: str, columns: str, where: str | None = None) -> dict[str, Array]:
        """The columns named in a space-separated list. A null, a missing column and a missing table read as -1."""
        names, table = columns.split(), self._versioned.get(table, table)
        known = self.columns(table) if table in self else set()
        if not (present := [name for name in names if name in known]):
            return {name: np.zeros(0, np.int64) for name in names}
        values = (None if where else self._scanned(table, present)) or self._queried(table, present, where or "1")
        found = dict(zip(present, values, strict=True))
        return {name: found.get(name, constant(NULL, len(values[0]), np.int64)) for name in names}

    def _scanned(self, table: str, names: list[str]) -> list[Array] | None:
        """A key or a generated column is not where its place in the table says."""
        layout = self.rows("select name, pk, hidden from pragma_table_xinfo(?)", table)
        root, is_plain = self._tables[table], not any(hidden or (key and name in names) for name, key, hidden in layout)
        if not (self._pages and is_plain and isinstance(root, int) and 0 < root < 2**32):
            return None
        places = {name: place for place, (name, _, _) in enumerate(layout)}
        if not (scan := _core.scan_sqlite_table(os.fsencode(self._pages), root, [places[name] for name in names])):
            return None
        return [constant(values, scan[0], np.int64) if isinstance(values, int) else values for values in scan[1]]

    def _queried(self, table: str, names: list[str], where: str) -> list[Array]:
        selection = ", ".join(f'ifnull(cast("{name}" as integer), -1)' for name in names)
        values = itertools.chain.from_iterable(self.each_row(f'select {selection} from "{table}" where {where}'))
        return list(np.fromiter(values, np.int64).reshape(-1, len(names)).T.copy())
