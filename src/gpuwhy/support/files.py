"""Writes a file so that no reader ever sees half of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gpuwhy.support.errors import GpuwhyError

MANIFEST = "gpuwhy.json"  # A saved trace is a zip whose first member has this name.
_FIRST_NAME_IN_ZIP = 30  # The name of a zip's first member starts at this byte.


def is_saved_trace(head: bytes) -> bool:
    """Tell a .gpuwhy file by its first bytes from any other zip, such as a wheel or a packed trace."""
    return head.startswith(b"PK") and head.startswith(MANIFEST.encode(), _FIRST_NAME_IN_ZIP)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file, private to the user, that takes the place of `path` only once it is whole."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():  # Renaming would replace /dev/null itself.
            with target.open("wb") as file:
                yield file
            return
        descriptor, partial = tempfile.mkstemp(prefix=".gpuwhy-", dir=target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise GpuwhyError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error
