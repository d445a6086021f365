"""Chooses a reader by a file's content, never by its name."""

import gzip
import json
import os
import shlex
import shutil
import tempfile
import zlib
from pathlib import Path

from gpuwhy.trace.errors import GpuwhyError
from gpuwhy.trace.model import Trace

_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 4096


def load(path: str | os.PathLike[str]) -> Trace:
    """Open a .gpuwhy file, an Nsight Systems SQLite export or a PyTorch profiler trace."""
    file = Path(path)
    try:
        with file.open("rb") as source, tempfile.NamedTemporaryFile(prefix="gpuwhy-") as copy:
            packed = source.peek(len(_GZIP)).startswith(_GZIP)
            if not packed and file.is_file():
                return _read(file, str(path))
            # Readers need to seek, which neither a compressed file nor a pipe can.
            shutil.copyfileobj(gzip.GzipFile(fileobj=source) if packed else source, copy)
            copy.flush()
            return _read(Path(copy.name), str(path))
    except FileNotFoundError as error:
        raise GpuwhyError(f"{path} does not exist. Check the path, or record a trace with `gpuwhy run`.") from error
    except IsADirectoryError as error:
        raise GpuwhyError(f"{path} is a folder. Name a trace file in it.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GpuwhyError(f"{path} is a damaged or cut-off gzip file. Copy it again.") from error
    except OSError as error:
        raise GpuwhyError(f"Cannot read {path}: {error.strerror or error}.") from error


def _read(file: Path, shown: str) -> Trace:
    with file.open("rb") as source:
        head = source.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04") and b"gpuwhy.json" in head:
        from gpuwhy.trace import saved

        return saved.read(file, shown)
    if head.startswith(b"SQLite format 3\0"):
        from gpuwhy.readers import nsys

        return nsys.read(file, shown)
    if head.decode(json.detect_encoding(head), errors="replace").lstrip()[:1] in ("{", "["):
        from gpuwhy.readers import torch_profiler

        return torch_profiler.read(file, shown)
    if head.startswith(b"NVIDIA Tegra Profiler Report"):
        raise GpuwhyError(
            f"{shown} is in Nsight Systems' closed format. Run `nsys export --type sqlite {shlex.quote(shown)}` "
            "and open the result."
        )
    raise GpuwhyError(
        f"{shown} is {'not a trace' if head else 'empty'}. "
        "gpuwhy opens .gpuwhy files, Nsight Systems SQLite exports and PyTorch profiler JSON."
    )
