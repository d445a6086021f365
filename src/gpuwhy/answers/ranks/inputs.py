"""Which files make up a job, and which ranks a trace holds."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from gpuwhy.trace.errors import GpuwhyError
from gpuwhy.trace.model import Trace
from gpuwhy.trace.schema import TABLES

_EXPORTED = (".nsys-rep", ".qdstrm", ".qdrep")


def files_of(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    files: dict[str, str] = {}
    for path in (os.fspath(path) for path in paths):
        if path == "-":
            raise GpuwhyError("A job cannot be read from standard input. Name its files or their folder.")
        for file in _in_folder(Path(path)) if os.path.isdir(path) else [path]:
            files.setdefault(os.path.realpath(file), file)
    if not files:
        raise GpuwhyError("Name at least one trace.")
    return list(files.values())


def _in_folder(folder: Path) -> list[str]:
    """Nsight Systems leaves its export beside its report, and they are one rank."""
    files = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    files = [file for file in files if not (file.suffix in _EXPORTED and file.with_suffix(".sqlite").exists())]
    if not files:
        raise GpuwhyError(f"{folder} has no files. Name a folder with a trace for each rank.")
    return sorted(map(str, files), key=lambda name: (len(name), name))  # rank9 before rank10


def ranks_in(trace: Trace) -> Iterator[Trace]:
    """One for each process that used a GPU."""
    processes = np.unique(trace.activities.process)
    if len(processes) < 2:
        yield trace
        return
    tables = {name: getattr(trace, name) for name, kind in TABLES.items() if "process" in kind.schema()}
    for process in processes:
        yield replace(trace, **{name: table.rows(table.process == process) for name, table in tables.items()})
