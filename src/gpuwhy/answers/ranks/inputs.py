"""Which files make up a job, and which ranks a trace holds."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpuwhy.answers.records import one_process
from gpuwhy.columns.arrays import distinct
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace

_NSYS_REPORT_SUFFIXES = (".nsys-rep", ".qdstrm", ".qdrep")


def files_of(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Return the files that the paths name or hold, each once and as it was first spelt."""
    by_real_path: dict[str, str] = {}
    for given in paths:
        path = os.fspath(given)
        if path == "-":
            raise GpuwhyError("A job cannot be read from standard input. Name its files or their folder.")
        files = _in_folder(Path(path)) if os.path.isdir(path) else [path]
        for file in files:
            by_real_path.setdefault(os.path.realpath(file), file)
    if not by_real_path:
        raise GpuwhyError("Name at least one trace.")
    return list(by_real_path.values())


def _in_folder(folder: Path) -> list[str]:
    visible = [file for file in folder.iterdir() if file.is_file() and not file.name.startswith(".")]
    files = [str(file) for file in visible if not _has_export_beside_it(file)]
    if not files:
        raise GpuwhyError(f"{folder} has no files. Name a folder with a trace for each rank.")
    return sorted(files, key=lambda name: (len(name), name))  # This puts rank9 before rank10.


def _has_export_beside_it(file: Path) -> bool:
    """Tell whether a file is a report of Nsight Systems that has been exported. The two files are one rank."""
    return file.suffix in _NSYS_REPORT_SUFFIXES and file.with_suffix(".sqlite").exists()


def ranks_in(trace: Trace) -> Iterable[Trace]:
    """Split a trace into one for each process that used a GPU."""
    processes = distinct(trace.activities.process).tolist()
    return (one_process(trace, process) for process in processes) if len(processes) > 1 else [trace]
