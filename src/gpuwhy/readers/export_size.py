"""About how many records an export holds, known before anything slow is imported or read."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

_TABLES = ("CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_KERNEL")
_LEAST_ROW_BYTES = 32


def expected_records(path: Path) -> int:
    """0 for any other file."""
    with suppress(sqlite3.Error, OSError, ValueError):
        if path.is_file():  # a pipe can be read only once
            with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as export:
                rows = sum(export.execute(f"select max(rowid) from {table}").fetchone()[0] or 0 for table in _TABLES)
            return max(min(int(rows), path.stat().st_size // _LEAST_ROW_BYTES), 0)
    return 0
