"""The .gpuwhy file: a zip of a manifest and one Parquet file per table."""

import os
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from gpuwhy.columns.table import Strings
from gpuwhy.support.errors import UnreadableError
from gpuwhy.support.files import MANIFEST, replacing
from gpuwhy.support.input_limits import unpacked_limit
from gpuwhy.support.progress import stage
from gpuwhy.trace.arrow import from_parquet
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.schema import TABLES

FORMAT_VERSION = 1
_RISING_COLUMNS = ("start", "end", "correlation")
# Every file has these; a table that came later is empty where a file lacks it.
_FIRST_TABLES = ("calls", "activities", "ranges", "stalls", "streams", "devices", "graph_edges")
_LEAST_ROW_BYTES = 32


class _Versioned(msgspec.Struct):
    format_version: int


class _Manifest(_Versioned):
    origin: Origin
    damage: dict[str, int]


@stage("Saving the trace")
def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        manifest = _Manifest(FORMAT_VERSION, trace.origin, dict(trace.damage))
        archive.writestr(zipfile.ZipInfo(MANIFEST), msgspec.json.encode(manifest))
        for name in TABLES:
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), to_parquet(trace.table(name)))


def to_parquet(table: Any) -> bytes:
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


def read(path: Path) -> Trace:
    limit = unpacked_limit(path.stat().st_size)
    try:
        with zipfile.ZipFile(path) as archive:
            _require_within(sum(member.file_size for member in archive.infolist()), limit)
            text = archive.read(MANIFEST)
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise UnreadableError(
                    f"has format version {version}; this gpuwhy reads {FORMAT_VERSION}. Upgrade gpuwhy."
                )
            manifest, strings = msgspec.json.decode(text, type=_Manifest), Strings()
            tables: dict[str, Any] = {name: kind.of() for name, kind in TABLES.items()}
            for name, kind in TABLES.items():
                if name in _FIRST_TABLES or f"{name}.parquet" in archive.namelist():
                    file = pq.ParquetFile(pa.BufferReader(archive.read(f"{name}.parquet")))
                    _require_within(_unpacked_bytes(file.metadata), limit)
                    tables[name] = from_parquet(kind, file, strings)
    except (zipfile.BadZipFile, msgspec.DecodeError, pa.ArrowException, KeyError, ValueError, EOFError, OSError,
            RuntimeError) as error:  # fmt: skip
        raise UnreadableError("is a damaged or cut-off .gpuwhy file. Copy it again, or record again.") from error
    pa.default_memory_pool().release_unused()
    return Trace(origin=manifest.origin, strings=strings.freeze(), damage=manifest.damage, **tables)


def _unpacked_bytes(metadata: Any) -> int:
    pages = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    return int(max(pages, _LEAST_ROW_BYTES * metadata.num_rows))


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableError(f"unpacks to over {limit >> 20:,} MiB, which no recording of its size does.")
