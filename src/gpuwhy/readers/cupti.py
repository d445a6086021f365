"""CUPTI's numbers and phrases, which every tracer passes on."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuwhy.columns.arrays import Array, find, take
from gpuwhy.columns.compact import each
from gpuwhy.columns.types import NULL
from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.stalls import StallKind
from gpuwhy.trace.tables.streams import StreamKind

# In the databases of nsys and nvprof
TABLE = "CUPTI_ACTIVITY_KIND_"
COPY_COLUMNS = "bytes copyKind srcKind dstKind srcDeviceId dstDeviceId"
KERNEL_SHAPE = {
    **{f"{part}_{axis}": f"{part}{axis.upper()}" for part in ("grid", "block") for axis in "xyz"},
    "registers": "registersPerThread",
    "static_shared": "staticSharedMemory",
    "dynamic_shared": "dynamicSharedMemory",
}

_NO_ID = 0xFFFFFFFF
_UP, _DOWN, _WITHIN = Direction.UPLOAD, Direction.DOWNLOAD, Direction.WITHIN_DEVICE
# By CUpti_ActivityMemcpyKind, where arrays count as device memory; nsys adds the three for managed memory.
_DIRECTIONS = [NULL, _UP, _DOWN, _UP, _DOWN, _WITHIN, _WITHIN, _WITHIN, _WITHIN, Direction.WITHIN_HOST, Direction.PEER]
_DIRECTIONS += [Direction.MANAGED_UPLOAD, Direction.MANAGED_DOWNLOAD, Direction.MANAGED_PEER]
# By CUpti_ActivityMemoryKind, from its first kind on.
_MEMORIES: list[int] = [
    Memory.PAGEABLE,
    Memory.PINNED,
    Memory.DEVICE,
    Memory.ARRAY,
    Memory.MANAGED,
    Memory.DEVICE_STATIC,
    Memory.MANAGED_STATIC,
]
# By CUpti_ActivityOverheadKind, with the recorder's own 2. The other kinds are the cost of tracing.
_STALLS = {
    1: StallKind.COMPILATION,
    2: StallKind.CONTEXT_CREATION,
    4 << 16: StallKind.MODULE_LOADING,
    5 << 16: StallKind.FUNCTION_LOADING,
    6 << 16: StallKind.QUEUE_FULL,
}
_STALL_PHRASES = {
    "module loading": StallKind.MODULE_LOADING,
    "function loading": StallKind.FUNCTION_LOADING,
    "compiler": StallKind.COMPILATION,
    "command buffer full": StallKind.QUEUE_FULL,
}


def _decoded(codes: Array, meanings: list[int]) -> Array:
    return take(np.array(meanings), np.where((codes >= 0) & (codes < len(meanings)), codes.astype(np.int64), NULL))


def directions(copy_kinds: Array) -> Array:
    return _decoded(copy_kinds, _DIRECTIONS)


def memories(kinds: Array, pageable_is: int) -> Array:
    """CUPTI counts memory kinds from 1 and nsys from 0."""
    return _decoded(kinds, [NULL] * pageable_is + _MEMORIES)


def stream_kinds(flags: Array) -> Array:
    return _decoded(flags, [NULL, StreamKind.BLOCKING, StreamKind.NON_BLOCKING, StreamKind.LEGACY])


def copy_traits(rows: dict[str, Array], pageable_is: int) -> dict[str, Any]:
    """From COPY_COLUMNS."""
    return {
        "kind": ActivityKind.COPY,
        "bytes": rows["bytes"],
        "direction": directions(rows["copyKind"]),
        "source_memory": memories(rows["srcKind"], pageable_is),
        "target_memory": memories(rows["dstKind"], pageable_is),
        "source_device": ids(rows["srcDeviceId"]),
        "target_device": ids(rows["dstDeviceId"]),
    }


def stall_kinds(codes: Array) -> Array:
    return np.select([codes == code for code in _STALLS], list(_STALLS.values()), StallKind.TRACING)


def stall_kind(phrase: str) -> StallKind:
    return next((kind for words, kind in _STALL_PHRASES.items() if words in phrase.lower()), StallKind.TRACING)


def ids(values: Array, zero_is_none: bool = False) -> Array:
    def decoded(codes: Array) -> Array:
        is_none = (codes == _NO_ID) | (codes == 0) if zero_is_none else codes == _NO_ID
        codes = codes.astype(np.int64, copy=False)
        return np.where(is_none, NULL, codes) if is_none.any() else codes

    return each(decoded, values)


def with_operands(calls: Calls, operands: Calls) -> Calls:
    """Copies device, context, stream and event from the records that share a call's process and correlation id."""
    rows = find((operands.process, operands.correlation), (calls.process, calls.correlation))
    names = ("device", "context", "stream", "event")
    return replace(calls, **{name: take(getattr(operands, name), rows) for name in names})
