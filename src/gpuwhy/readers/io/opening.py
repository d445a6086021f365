"""Opens what a path names: a file, standard input, or a file inside an archive, as in job.tar.gz/rank0.json."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeAlias

from gpuwhy.readers.io.archives import Archive, is_archive
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.recognizing import Holding, holding
from gpuwhy.support import input_limits
from gpuwhy.support.errors import UnreadableError

STDIN = "-"
OnChoice: TypeAlias = Callable[[str], None]  # This is told the path of a trace that was chosen from among logs.

_reused: ContextVar[tuple[str, Archive] | None] = ContextVar("reused", default=None)


def opened(path: str | os.PathLike[str], cleanup: ExitStack, on_choice: OnChoice | None = None) -> InputStream:
    """Return the stream that lies inside all compression, and inside an archive of one trace, alone or beside logs."""
    archive = _reused_archive(os.fspath(path))
    stream = _only_trace(archive, on_choice) if archive else _packed(path, cleanup)
    for _ in range(input_limits.CONTAINERS + 1):
        inner = _only_trace(Archive(stream), on_choice) if is_archive(stream) else stream.decompressed()
        if not inner:
            return stream
        stream = inner
    raise UnreadableError(f"is packed more than {input_limits.CONTAINERS} times over. Unpack it first.")


def archive_at(file: str, cleanup: ExitStack) -> Archive | None:
    """Return the archive that a file is, with or without compression, or None if it is anything else."""
    if file == STDIN or not Path(file).is_file():  # A pipe can be read only once.
        return None
    if archive := _reused_archive(file):
        return archive
    stream = _file(file, cleanup)
    stream = stream.decompressed() or stream
    return Archive(stream) if is_archive(stream) else None


@contextmanager
def reusing_archive(file: str) -> Iterator[None]:
    """If a file is an archive, open it once for the whole block. Each opening of a compressed tar unpacks all of it."""
    with ExitStack() as cleanup:
        with suppress(UnreadableError, OSError):  # What is wrong with the file is said when the block reads it.
            if archive := archive_at(file, cleanup):
                cleanup.callback(_reused.reset, _reused.set((file, archive)))
        yield


def _reused_archive(file: str) -> Archive | None:
    reused = _reused.get()
    return reused[1] if reused and reused[0] == file else None


def only_trace_at(file: str, on_choice: OnChoice) -> str | None:
    """Return the path of what `opened` would read of a file, or None if the file is an archive of several traces."""
    with suppress(UnreadableError, OSError), ExitStack() as cleanup:  # What is wrong is said when the file is read.
        archive = archive_at(file, cleanup)
        if archive and len(archive.names) > 1:
            names = _likely_traces(archive)
            if len(names) > 1:
                return None
            file = f"{file}/{names[0]}"
            on_choice(file)
    return file


def holding_file(path: str | os.PathLike[str]) -> Path | None:
    """Return the file that a path passes through as if it were a folder, if there is one."""
    return next((parent for parent in Path(path).parents if os.path.isfile(parent)), None)


def _packed(path: str | os.PathLike[str], cleanup: ExitStack) -> InputStream:
    if path == STDIN:
        return InputStream(STDIN, sys.stdin.buffer.read, cleanup)
    holder = holding_file(path)
    archive = archive_at(str(holder), cleanup) if holder else None
    if holder and archive:
        return archive.open(Path(path).relative_to(holder).as_posix(), str(path))
    return _file(str(path), cleanup)


def _file(path: str, cleanup: ExitStack) -> InputStream:
    file = Path(path)
    content = cleanup.enter_context(file.open("rb"))
    seekable = file if file.is_file() else None  # A named pipe can be read only once.
    return InputStream(path, content.read, cleanup, seekable)


def _only_trace(archive: Archive, on_choice: OnChoice | None) -> InputStream:
    names = _likely_traces(archive)
    if len(names) == 1:
        if on_choice and len(archive.names) > 1:
            on_choice(names[0] if archive.shown == STDIN else f"{archive.shown}/{names[0]}")
        return archive.open(names[0], archive.shown)
    several = f"is an archive of {len(archive.names):,} files."
    if not Path(archive.shown).is_file():
        raise UnreadableError(f"{several} Save it as a file of its own, and give that to `gpuwhy report`.")
    one = shlex.quote(f"{archive.shown}/{names[0]}")
    raise UnreadableError(f"{several} Only `report` and `html` take it whole. Name one of its files, as in {one}.")


def _likely_traces(archive: Archive) -> list[str]:
    """Return the first two files that may have a timeline, or else the logs of totals, or else all files."""
    if len(archive.names) == 1:
        return archive.names
    found: dict[Holding, list[str]] = {"timeline": [], "totals": [], "nothing": []}
    for name in archive.names:
        found[_holding_of(archive, name)].append(name)
        if len(found["timeline"]) > 1:
            break
    return found["timeline"] or found["totals"] or found["nothing"]


def _holding_of(archive: Archive, name: str) -> Holding:
    try:
        stream = archive.open(name, name)
        return holding(stream.decompressed() or stream)
    except (UnreadableError, OSError):  # This may be a rank that is damaged, which a job's report then says.
        return "timeline"
