"""The arguments of the verbs that take either one trace or the ranks of a job."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from gpuwhy.cli.printing import warn_of_choice
from gpuwhy.support.errors import GpuwhyError

Traces = Annotated[
    list[str],
    typer.Argument(
        metavar="TRACE...",
        help="A profiler's trace or log; - is stdin. Several, a folder or an archive are a job's ranks.",
    ),
]
AsRanks = Annotated[bool, typer.Option("--ranks", help="Treat the processes of one trace as a job's ranks.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Read a job's ranks on this Dask cluster.")]


@contextmanager
def only_trace(traces: list[str], is_job: bool, ncu: str | None) -> Iterator[str | None]:
    """Yield the one trace that the arguments name, or None for a job. An archive is unpacked once for the block."""
    from gpuwhy.readers.io.opening import reusing_archive

    with reusing_archive(traces[0]):
        trace = None if is_job or len(traces) > 1 else _only_trace_at(traces[0])
        if trace is None and ncu is not None:
            raise GpuwhyError("--ncu goes with one trace, not with a job's ranks. Name the trace of one rank.")
        yield trace


def _only_trace_at(path: str) -> str | None:
    if os.path.isdir(path):
        from gpuwhy.answers.ranks.inputs import only_xplane

        return only_xplane(path)
    from gpuwhy.readers.io.opening import only_trace_at

    return only_trace_at(path, warn_of_choice)
