"""SQL over the documented tables."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from gpuwhy.analysis import Analysis
from gpuwhy.answers.records import within
from gpuwhy.answers.result_table import ResultTable
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.progress import stage
from gpuwhy.trace.schema import TABLES
from gpuwhy.trace.tables.timed import Timed

_BLOCK_ROWS = 1 << 14


@stage("Running the query")
def query(analysis: Analysis, text: str, range_name: str | None = None) -> ResultTable:
    try:
        import duckdb
    except ImportError as error:
        raise GpuwhyError("SQL needs DuckDB. Run `pip install duckdb`.") from error

    def failure(error: Exception) -> GpuwhyError:
        reason = " ".join(str(error).split("\n\n")[0].split())
        return GpuwhyError(f'{reason.rstrip(".")}. The tables are {", ".join(TABLES)}; write "end" in quotes.')

    def rows() -> Iterator[tuple[Any, ...]]:
        try:
            while block := connection.fetchmany(_BLOCK_ROWS):
                yield from block
        except duckdb.Error as error:
            raise failure(error) from error

    trace = within(analysis, range_name)
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name, kind in TABLES.items():
        table = trace.table(name)
        if isinstance(records := trace[kind], Timed):
            table = table.append_column("duration", pa.array(records.duration))
        connection.register(name, table)
    try:
        description = connection.execute(text) and connection.description
    except duckdb.Error as error:
        raise failure(error) from error
    if not description:
        raise GpuwhyError("The query is empty. Try `select * from activities limit 10`.")
    return ResultTable([column[0] for column in description], rows())
