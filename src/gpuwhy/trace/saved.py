"""The .gpuwhy file: a zip of a manifest and one Parquet file per table."""

import os
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from gpuwhy.trace.arrow import from_arrow
from gpuwhy.trace.errors import GpuwhyError
from gpuwhy.trace.files import replacing
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.schema import TABLES
from gpuwhy.trace.table import Strings

FORMAT_VERSION = 1
MANIFEST = "gpuwhy.json"
_RISING_COLUMNS = ("start", "end", "correlation")


class _Versioned(msgspec.Struct):
    format_version: int


class _Manifest(_Versioned):
    origin: Origin
    damage: dict[str, int]


def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        manifest = _Manifest(FORMAT_VERSION, trace.origin, dict(trace.damage))
        archive.writestr(zipfile.ZipInfo(MANIFEST), msgspec.json.encode(manifest))
        for name in TABLES:
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), _parquet(trace.table(name)))


def _parquet(table: Any) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=[name for name in table.column_names if name not in _RISING_COLUMNS],
        column_encoding={name: "DELTA_BINARY_PACKED" for name in table.column_names if name in _RISING_COLUMNS},
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def read(path: Path, shown: str) -> Trace:
    try:
        with zipfile.ZipFile(path) as archive:
            text = archive.read(MANIFEST)
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise GpuwhyError(
                    f"{shown} has format version {version}; this gpuwhy reads {FORMAT_VERSION}. Upgrade gpuwhy."
                )
            manifest, strings = msgspec.json.decode(text, type=_Manifest), Strings()
            tables: dict[str, Any] = {
                name: from_arrow(kind, pq.ParquetFile(pa.BufferReader(archive.read(f"{name}.parquet"))).read(), strings)
                for name, kind in TABLES.items()
            }
    except (zipfile.BadZipFile, msgspec.DecodeError, pa.ArrowException, KeyError, ValueError, EOFError, OSError,
            RuntimeError) as error:  # fmt: skip
        raise GpuwhyError(f"{shown} is a damaged or cut-off .gpuwhy file. Copy it again, or record again.") from error
    return Trace(origin=manifest.origin, strings=strings.freeze(), damage=manifest.damage, **tables)
