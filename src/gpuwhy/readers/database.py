"""Reads a SQLite file straight into columns, and never changes it."""

import re
import sqlite3
from pathlib import Path
from typing import Any

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import numpy as np
import pyarrow as pa

from gpuwhy.trace.arrays import Array

# SQLite's message about a damaged schema quotes that schema's bytes.
ERRORS = (sqlite3.Error, adbc.Error, pa.ArrowException, UnicodeDecodeError)
_BATCH_ROWS = 1 << 16


class Database:
    def __init__(self, path: Path) -> None:
        # Without `immutable`, reading a database in WAL mode creates files beside it.
        has_log = Path(f"{path}-wal").exists()
        self._uri = f"{path.resolve().as_uri()}?mode=ro{'' if has_log else '&immutable=1'}"
        self._tables = {name for (name,) in self.rows("select name from sqlite_master where type = 'table'")}
        # Some exports add a version to a table's name.
        matches = filter(None, (re.fullmatch(r"(\w+)_V\d", str(name)) for name in sorted(self._tables, key=str)))
        self._versioned = {match[1]: match[0] for match in matches if match[1] not in self._tables}

    def __contains__(self, table: str) -> bool:
        return table in self._tables

    def columns(self, table: str) -> set[str]:
        return {name for (name,) in self.rows("select name from pragma_table_info(?)", table)}

    def rows(self, query: str, *parameters: object) -> list[Any]:
        """For small results: these are Python objects."""
        connection = sqlite3.connect(self._uri, uri=True)
        connection.text_factory = lambda data: data.decode(errors="replace")
        try:
            return connection.execute(query, parameters).fetchall()
        finally:
            connection.close()

    def integers(self, table: str, columns: str, where: str = "1") -> dict[str, Array]:
        """The columns named in a space-separated list. A null, a missing column and a missing table read as -1."""
        names, table = columns.split(), self._versioned.get(table, table)
        present = [name for name in names if name in self.columns(table)] if table in self else []
        selection = ", ".join(f'ifnull(cast("{name}" as integer), -1) as "{name}"' for name in present)
        result = self._arrow(f'select {selection} from "{table}" where {where}') if present else pa.table({})
        missing = np.broadcast_to(np.int64(-1), result.num_rows)
        return {name: np.asarray(result[name]) if name in present and result.num_rows else missing for name in names}

    def _arrow(self, query: str) -> Any:
        with (
            adbc_driver_sqlite.connect(self._uri) as database,
            adbc.AdbcConnection(database) as connection,
            adbc.AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(_BATCH_ROWS)})
            statement.set_sql_query(query)
            stream, _ = statement.execute_query()
            return pa.RecordBatchReader._import_from_c(stream.address).read_all()
