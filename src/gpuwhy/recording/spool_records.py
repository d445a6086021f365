"""The spool's records, as native/recorder/records.h lays them out."""

import struct
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from gpuwhy.trace.arrays import Array

MAGIC = b"gpuwhyS1"
_HEADER = struct.Struct("=II")


class Fact(IntEnum):
    PROCESS = 0
    CUPTI_VERSION = 1
    CLOCK_OFFSET = 2
    DROPPED = 3
    PROBLEM = 4
    FINISHED = 5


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
    "range_edges": _fields("i8", "time id") + _fields("u4", "thread name domain is_pushed"),
    "stalls": _fields("i8", "start end") + _fields("u4", "thread kind"),
    "streams": _fields("u4", "context stream flag"),
    "contexts": _fields("u4", "context device null_stream"),
    "devices": _fields("u4", _DEVICE),
    "node_links": _fields("i8", "is_clone source target"),
}


@dataclass(frozen=True)
class Spool:
    texts: list[str]
    records: dict[str, Array]

    def facts(self, key: Fact) -> list[int]:
        facts = self.records["facts"]
        return [int(value) for value in facts["value"][facts["key"] == key]]


def read_spool(path: Path) -> Spool:
    """Takes every whole record, also from a file that ends in the middle of one."""
    data = memoryview(path.read_bytes())
    blocks: dict[int, list[memoryview]] = defaultdict(list)
    position = len(MAGIC) if data[: len(MAGIC)] == MAGIC else len(data)
    while position + _HEADER.size <= len(data):
        kind, length = _HEADER.unpack_from(data, position)
        position += _HEADER.size + length
        blocks[kind].append(data[position - length : position])
    records = {}
    for kind, (name, layout) in enumerate(_LAYOUTS.items(), start=1):
        content, dtype = b"".join(blocks[kind]), np.dtype(layout)
        records[name] = np.frombuffer(content, dtype, len(content) // dtype.itemsize)
    return Spool([text.decode(errors="replace") for text in b"".join(blocks[0]).split(b"\0")[:-1]], records)
