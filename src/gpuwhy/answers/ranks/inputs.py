"""Which files make up a job, how they are read, and which ranks a trace holds."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from gpuwhy.answers.records import one_process
from gpuwhy.columns.arrays import distinct
from gpuwhy.readers.io.archives import XPLANE, distinct_traces
from gpuwhy.readers.io.opening import STDIN, archive_at, opened
from gpuwhy.readers.loading import load
from gpuwhy.readers.recognizing import holding
from gpuwhy.support.errors import GpuwhyError, UnreadableError
from gpuwhy.trace.home_folders import without_home_folders
from gpuwhy.trace.model import Trace

_PAGE_SUFFIX = ".html"  # A job's page is often written into its folder.


@dataclass(frozen=True)
class Reading:
    """This says how every file of a job is read. `window` is on each file's own time axis."""

    range_name: str | None = None
    window: tuple[int, int] | None = None
    hides_home_folders: bool = False

    def load(self, file: str) -> Trace:
        trace = load(file, window=self.window)
        return without_home_folders(trace) if self.hides_home_folders else trace


def files_of(paths: Sequence[str | os.PathLike[str]], cleanup: ExitStack) -> dict[str, str]:
    """Return the files that the paths name or hold, each once and as it was first spelt.

    Each leads to the path under which this machine reads it soonest. For a file in a compressed archive, that is in a
    copy without the compression, which lasts until the cleanup.
    """
    named = named_files(paths)
    if STDIN in named:
        raise GpuwhyError("A job cannot be read from standard input. Name its files or their folder.")
    if not named:
        raise GpuwhyError("Name at least one trace.")
    found: dict[str, str] = {}
    for file in named:
        found |= _in_archive(file, cleanup) or {file: file}
    return found


def named_files(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    """Return the paths with each folder's files in its place."""
    by_real_path: dict[str, str] = {}
    for given in paths:
        path = os.fspath(given)
        for file in _in_folder(Path(path)) if os.path.isdir(path) else [path]:
            by_real_path.setdefault(os.path.realpath(file), file)
    return list(by_real_path.values())


def is_log(file: str) -> bool:
    """Tell whether a file is text with no timeline. One that cannot be opened may be a damaged rank, and is not."""
    with suppress(UnreadableError, OSError), ExitStack() as cleanup:
        return holding(opened(file, cleanup)) != "timeline"
    return False


def only_xplane(path: str) -> str | None:
    """Return the one profile in a folder that JAX or TensorFlow wrote. Their users know only the folder's name."""
    files = _in_folder(Path(path)) if os.path.isdir(path) else []
    return files[0] if len(files) == 1 and files[0].endswith(XPLANE) else None


def _in_folder(folder: Path) -> list[str]:
    """Return a folder's own files, or those further down if it has none, as where JAX writes its profile."""
    files = _visible(folder.iterdir(), folder) or _visible(folder.rglob("*"), folder)
    if not files:
        raise GpuwhyError(f"{folder} has no files. Name a folder with a trace for each rank.")
    return distinct_traces(files)


def _visible(paths: Iterable[Path], folder: Path) -> list[str]:
    shown = (path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return [str(path) for path in shown if path.is_file() and path.suffix != _PAGE_SUFFIX]


def _in_archive(file: str, cleanup: ExitStack) -> dict[str, str]:
    """Return the files of an archive of several. Whatever is wrong with a file is said when it is read as a trace."""
    with suppress(UnreadableError, OSError), ExitStack() as own_cleanup:
        archive = archive_at(file, own_cleanup)
        if archive and len(archive.names) > 1:
            cleanup.enter_context(own_cleanup.pop_all())
            return {f"{file}/{name}": f"{archive.file}/{name}" for name in archive.names}
    return {}


def ranks_in(trace: Trace) -> Iterable[Trace]:
    """Split a trace into one for each process that used a GPU."""
    processes = distinct(trace.activities.process).tolist()
    return (rank_in(trace, process) for process in processes)


def rank_in(trace: Trace, process: int) -> Trace:
    """Return the trace of one process's rank. If it alone uses a GPU, the other processes belong to it."""
    return one_process(trace, process) if len(distinct(trace.activities.process)) > 1 else trace
