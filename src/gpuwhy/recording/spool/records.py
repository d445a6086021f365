"""The spool's records, as native/recorder/records.h lays them out."""

import stat
import struct
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from gpuwhy.columns.arrays import Array, find
from gpuwhy.columns.types import NULL

MAGIC = b"gpuwhyS2"
_HEADER = struct.Struct("=II")


class Fact(IntEnum):
    PROCESS = 0
    CUPTI_VERSION = 1
    CLOCK_OFFSET = 2
    DROPPED = 3
    PROBLEM = 4
    FINISHED = 5
    RANK = 6
    TIME = 7
    FLUSH_BLOCKED = 8


class RangeMaker(IntEnum):
    START_END = 0
    PUSH_POP = 1
    PYTORCH = 2


def _fields(code: str, names: str) -> list[tuple[str, str]]:
    return [(name, code) for name in names.split()]


_PLACEMENT = _fields("i8", "start end graph_node") + _fields("u4", "correlation device context stream graph unused")
_SHAPE = "grid_x grid_y grid_z block_x block_y block_z registers static_shared dynamic_shared"
_TRANSFER = "is_memset direction source_memory target_memory source_device target_device"
_DEVICE = "device name multiprocessors copy_engines max_warps max_blocks max_registers max_shared compute_capability"
# In the order of their block types, which count from 1; type 0 holds the strings.
_LAYOUTS = {
    "facts": _fields("i8", "key value"),
    "calls": _fields("i8", "start end") + _fields("u4", "thread name correlation result"),
    "kernels": _PLACEMENT + _fields("u4", "name") + _fields("i4", _SHAPE),
    "transfers": _PLACEMENT + _fields("i8", "bytes") + _fields("u4", _TRANSFER),
    "operands": _fields("u4", "correlation context stream event"),
    "host_functions": _PLACEMENT,
    "range_edges": _fields("i8", "time id") + _fields("u4", "thread name domain maker"),
    "stalls": _fields("i8", "start end") + _fields("u4", "thread kind"),
    "streams": _fields("u4", "context stream flag"),
    "contexts": _fields("u4", "context device null_stream"),
    "devices": _fields("u4", _DEVICE),
    "node_links": _fields("i8", "is_clone source target"),
    "call_sites": _fields("i8", "start end") + _fields("u4", "thread correlation stack unused"),
}
_NAMES = ("strings", *_LAYOUTS)
_LASTING = ("strings", "facts", "streams", "contexts", "devices", "node_links")  # from one window to the next
_IDENTITY = {
    "calls": ("correlation",),
    "kernels": ("correlation", "graph_node"),
    "transfers": ("correlation", "graph_node"),
}


@dataclass(frozen=True)
class Spool:
    texts: list[str]
    records: dict[str, Array]
    length: int
    ran_out_of_room: bool

    def facts(self, key: Fact) -> list[int]:
        facts = self.records["facts"]
        return [int(value) for value in facts["value"][facts["key"] == key]]


def read_spool(path: Path, since: int = 0) -> Spool:
    """Takes every whole record from byte `since` on, also from a file that ends in the middle of one."""
    # The pending records first: what is written meanwhile is then in both, and not in neither.
    try:
        pending = _records(_blocks(path.with_suffix(".pending").read_bytes(), 0)[0])
    except FileNotFoundError:
        pending = {}
    blocks, length = _blocks(np.memmap(path, mode="r").data if path.stat().st_size else b"", since)
    records = _records(blocks)
    for name, extra in pending.items():
        if len(extra) and name in ("facts", "operands", *_IDENTITY, *_LASTING):
            records[name] = np.concatenate([records[name], _not_among(extra, records[name], _IDENTITY.get(name))])
    texts = [text.decode(errors="replace") for text in b"".join(blocks["strings"]).split(b"\0")[:-1]]
    return Spool(texts, records, length, not path.stat().st_mode & stat.S_IWUSR)


def _not_among(extra: Array, records: Array, keys: tuple[str, ...] | None) -> Array:
    if not keys:
        return extra
    extra = extra[np.argsort(extra["end"] == 0, kind="stable")]  # a call can be listed as open and have returned
    wanted = tuple(extra[key] for key in keys)
    is_first = find(wanted, wanted) == np.arange(len(extra))
    new: Array = extra[is_first & (find(tuple(records[key] for key in keys), wanted) == NULL)]
    return new


def _blocks(content: bytes | memoryview, since: int) -> tuple[dict[str, list[memoryview]], int]:
    data, blocks = memoryview(content), defaultdict(list)
    position = len(MAGIC) if data[: len(MAGIC)] == MAGIC else len(data)
    while position + _HEADER.size <= len(data):
        kind, length = _HEADER.unpack_from(data, position)
        if kind < len(_NAMES) and (position >= since or _NAMES[kind] in _LASTING):
            blocks[_NAMES[kind]].append(data[position + _HEADER.size : position + _HEADER.size + length])
        position += _HEADER.size + length
    return blocks, position


def _records(blocks: dict[str, list[memoryview]]) -> dict[str, Array]:
    records = {}
    for name, layout in _LAYOUTS.items():
        content, dtype = b"".join(blocks[name]), np.dtype(layout)
        records[name] = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    return records
