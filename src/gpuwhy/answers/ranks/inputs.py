"""Which files make up a job, and which ranks a trace holds."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpuwhy.answers.records import one_process
from gpuwhy.columns.arrays import distinct
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace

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


def ranks_in(trace: Trace) -> Iterable[Trace]:
    """One for each process that used a GPU."""
    processes = distinct(trace.activities.process).tolist()
    return (one_process(trace, process) for process in processes) if len(processes) > 1 else [trace]
