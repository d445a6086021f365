"""The bytes of an input, whether it is a file or a pipe, and inside gzip, zstd or zip."""

import gzip
import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gpuwhy.support import input_limits
from gpuwhy.support.errors import UnreadableError
from gpuwhy.support.files import MANIFEST
from gpuwhy.support.text import decoded, decoded_pieces

_HEAD_BYTES = 4096
_PIECE_BYTES = 1 << 16  # small, since a decompressor that meets a cut loses the piece that it was working on
_GZIP, _ZSTD, _ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_ZIP_ERRORS = (zipfile.BadZipFile, NotImplementedError, RuntimeError, ValueError, EOFError, OSError)


class InputStream(io.RawIOBase):
    """Read once, from the start. `head` is a look ahead."""

    def __init__(
        self,
        name: str,
        read: Callable[[int], bytes],
        cleanup: ExitStack,
        path: Path | None = None,
        outer: "InputStream | None" = None,
    ) -> None:
        self.name = name  # The user gave this, so it can stand in a command.
        self._read = read
        self._cleanup = cleanup
        self._path = path
        self._outer = outer  # This is the compressed stream that this one is unpacked from.
        self._count = 0
        self._is_cut = False
        self.head = b""
        while len(self.head) < _HEAD_BYTES and (piece := self._next_piece()):
            self.head += piece
        self._pending = self.head

    @property
    def is_cut_off(self) -> bool:
        return self._is_cut or bool(self._outer and self._outer.is_cut_off)

    @property
    def is_saved_trace(self) -> bool:
        return self.head.startswith(_ZIP) and self.head[30:].startswith(MANIFEST.encode())

    @property
    def head_text(self) -> str:
        return decoded(self.head)

    def _packed_bytes(self) -> int:
        if self._outer:
            return self._outer._packed_bytes()
        return self._path.stat().st_size if self._path else self._count

    def _next_piece(self) -> bytes:
        if not self._outer:
            piece = self._read(_PIECE_BYTES)
        else:
            try:
                piece = b"" if self._is_cut else self._read(_PIECE_BYTES)
            except (EOFError, zlib.error, zipfile.BadZipFile, OSError) as error:
                if not isinstance(error, EOFError) and "runcated" not in str(error):
                    raise UnreadableError("is a damaged compressed file. Copy it again.") from error
                piece, self._is_cut = b"", True
        self._count += len(piece)
        if self._outer and self._count > (limit := input_limits.unpacked_limit(self._packed_bytes())):
            raise UnreadableError(
                f"unpacks to over {limit >> 20:,} MiB, which no trace of its size does. Unpack it first."
            )
        return piece

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._pending = self._pending or self._next_piece()
        piece, self._pending = self._pending[: len(buffer)], self._pending[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)

    def blocks(self, size: int) -> Iterator[bytes]:
        stream = io.BufferedReader(self)
        while block := stream.read(size):
            yield block

    def as_utf8(self) -> "InputStream":
        """Return a stream of the same text as valid UTF-8, with no byte order mark."""
        texts = decoded_pieces(self.blocks(_PIECE_BYTES))
        return InputStream(self.name, lambda _: next(texts, "").encode(), self._cleanup)

    def as_file(self) -> Path:
        """For readers that seek."""
        if not self._path:
            self._path = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="gpuwhy-")), "trace")
            with self._path.open("wb") as copy:
                shutil.copyfileobj(self, copy)
        return self._path

    def unpacked(self) -> "InputStream":
        source = self
        for _ in range(input_limits.CONTAINERS + 1):
            if not (read := source._unpacker()):
                return source
            source = InputStream(self.name, read, self._cleanup, outer=source)
        raise UnreadableError(f"is packed more than {input_limits.CONTAINERS} times over. Unpack it first.")

    def _unpacker(self) -> Callable[[int], bytes] | None:
        if self.head.startswith(_GZIP):
            return gzip.GzipFile(fileobj=io.BufferedReader(self)).read1
        if self.head.startswith(_ZSTD):
            import pyarrow as pa

            read: Callable[[int], bytes] = pa.CompressedInputStream(pa.PythonFile(self, mode="r"), "zstd").read
            return read
        return self._zip_member() if self.head.startswith(_ZIP) and not self.is_saved_trace else None

    def _zip_member(self) -> Callable[[int], bytes]:
        file = self.as_file()
        try:
            archive = self._cleanup.enter_context(zipfile.ZipFile(file))
            # Desktops add hidden files of their own to an archive.
            members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
            if len(members) != 1:
                raise UnreadableError(f"is a zip of {len(members)} files. Unpack it, and name the trace.")
            return self._cleanup.enter_context(archive.open(members[0])).read
        except _ZIP_ERRORS as error:
            raise UnreadableError(
                "is a damaged, cut-off or encrypted zip file. Copy it again, or unpack it."
            ) from error
