"""The `sql` verb, which queries a trace's tables."""

import sys
from typing import Annotated

import typer

from gpuwhy.cli.shared import RangeName, TableFormat, TraceFile, table_writer, warn_of_damage


def sql(
    trace: TraceFile,
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="DuckDB's SQL, over calls, activities, ranges and more.")
    ],
    format_name: TableFormat = "table",
    range_name: RangeName = None,
) -> None:
    """Query a trace's tables."""
    from gpuwhy.analysis import Analysis
    from gpuwhy.answers import sql as answers
    from gpuwhy.readers.loading import load

    write = table_writer(format_name)
    loaded = load(trace)
    table = answers.query(Analysis(loaded), query, range_name)
    warn_of_damage(loaded)
    write(table, sys.stdout)
