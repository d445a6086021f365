"""The .gpuwhy file, which is a zip of a manifest and one Parquet file per table."""

import os
import zipfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from gpuwhy.columns.strings import Strings
from gpuwhy.support.errors import UnreadableError
from gpuwhy.support.files import MANIFEST, replacing
from gpuwhy.support.input_limits import unpacked_limit
from gpuwhy.support.progress import stage
from gpuwhy.trace.arrow import from_parquet
from gpuwhy.trace.call_stacks import stacks_are_sound
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.schema import TABLES
from gpuwhy.trace.tracers import GPUWHY, NSYS, NVPROF, TORCH_PROFILER

FORMAT_VERSION = 1
_RISING_COLUMNS = ("start", "end", "correlation")
# Every file has these tables. One that came later is empty where a file lacks it.
_FIRST_TABLES = ("calls", "activities", "ranges", "stalls", "streams", "devices", "graph_edges")
_LEAST_ROW_BYTES = 32
# The first release saved only the name of a tracer, and knew these.
_NAMED_TRACERS = {tracer.name: tracer for tracer in (GPUWHY, NSYS, NVPROF, TORCH_PROFILER)}
_DAMAGE = (
    zipfile.BadZipFile,
    msgspec.DecodeError,
    pa.ArrowException,
    KeyError,
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
)


class _Versioned(msgspec.Struct):
    format_version: int


class _Manifest(_Versioned):
    origin: dict[str, Any]  # Its tracer is only a name.
    damage: dict[str, int]
    tracer: dict[str, Any] = {}


@stage("Saving the trace")
def save(trace: Trace, path: str | os.PathLike[str]) -> None:
    tracer = trace.origin.tracer
    origin = asdict(trace.origin) | {"tracer": tracer.name}
    manifest = _Manifest(FORMAT_VERSION, origin, dict(trace.damage), asdict(tracer))
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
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
    """Open a file of this format version. What a later release has added to it is passed over."""
    try:
        with zipfile.ZipFile(path) as archive:
            trace = _read_archive(archive, unpacked_limit(path.stat().st_size))
    except _DAMAGE as error:
        raise UnreadableError("is a damaged or cut-off .gpuwhy file. Copy it again, or record again.") from error
    pa.default_memory_pool().release_unused()
    return trace


def _read_archive(archive: zipfile.ZipFile, limit: int) -> Trace:
    _require_within(sum(member.file_size for member in archive.infolist()), limit)
    text = archive.read(MANIFEST)
    version = msgspec.json.decode(text, type=_Versioned).format_version
    if version > FORMAT_VERSION:
        raise UnreadableError(f"has format version {version}; this gpuwhy reads {FORMAT_VERSION}. Upgrade gpuwhy.")
    manifest = msgspec.json.decode(text, type=_Manifest)
    strings = Strings()
    tables = {kind: kind.of() for kind in TABLES.values()}
    for name, kind in TABLES.items():
        if name in _FIRST_TABLES or f"{name}.parquet" in archive.namelist():
            file = pq.ParquetFile(pa.BufferReader(archive.read(f"{name}.parquet")))
            _require_within(_unpacked_bytes(file.metadata), limit)
            tables[kind] = from_parquet(kind, file, strings)
    trace = Trace(_origin(manifest), strings.freeze(), manifest.damage, tables)
    if not stacks_are_sound(trace):
        raise ValueError("a stack or a frame is missing")
    return trace


def _origin(manifest: _Manifest) -> Origin:
    """A trait that the file does not state is that of its tracer today, or else that of a plain CUPTI tracer."""
    name = str(manifest.origin["tracer"])
    assumed = _NAMED_TRACERS.get(name) or replace(GPUWHY, name=name, title=name, may_hide_getters=False)
    return msgspec.convert(manifest.origin | {"tracer": asdict(assumed) | manifest.tracer}, Origin)


def _unpacked_bytes(metadata: Any) -> int:
    pages = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    return int(max(pages, _LEAST_ROW_BYTES * metadata.num_rows))


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableError(f"unpacks to over {limit >> 20:,} MiB, which no recording of its size does.")
