"""Nsight Systems' SQLite export. Tables exist only where they have rows, and columns come and go between releases."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from gpuwhy.columns.arrays import Array, find, take
from gpuwhy.columns.compact import each
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import program_name, without_cuda_version
from gpuwhy.readers import cupti
from gpuwhy.readers.io.database import Database, has_table, opened_database
from gpuwhy.readers.reader import Reader
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.ranges import RangeKind, Ranges, RangeStyle
from gpuwhy.trace.tables.stalls import StallKind, Stalls
from gpuwhy.trace.tables.streams import StreamKind, Streams
from gpuwhy.trace.tables.threads import Threads
from gpuwhy.trace.tracers import NSYS

_CUPTI = cupti.TABLE
_OPERAND = "globalPid correlationId deviceId contextId streamId"
_PLACED = f"start end {_OPERAND} graphNodeId"
_DEVICE_LIMITS = {
    "multiprocessors": "smCount",
    "copy_engines": "asyncEngines",
    "max_warps": "maxWarpsPerSm",
    "max_blocks": "maxBlocksPerSm",
    "max_registers": "maxRegistersPerSm",
    "max_shared": "maxShmemPerSm",
}
_PUSHED, _STARTED = (59, 70), (60, 71)
_IS_RANGE = f"cast(eventType as integer) in {_PUSHED + _STARTED}"
_IS_DOMAIN = "eventType = 75"
Columns = dict[str, Array]


def read_export(file: Path) -> Trace:
    with opened_database(file) as database:
        return _Export(database).trace()


def _process(global_id: Array) -> Array:
    return each(lambda ids: (ids >> 24) & 0xFFFFFF, global_id)


def _on_thread(rows: Columns) -> dict[str, Any]:
    process, thread = _process(rows["globalTid"]), each(lambda ids: ids & 0xFFFFFF, rows["globalTid"])
    return {"start": rows["start"], "end": rows["end"], "process": process, "thread": thread}


def _operand(rows: Columns) -> dict[str, Any]:
    return {
        "process": _process(rows["globalPid"]),
        "correlation": cupti.ids(rows["correlationId"], zero_is_none=True),
        "device": cupti.ids(rows["deviceId"]),
        "context": cupti.ids(rows["contextId"]),
        "stream": cupti.ids(rows["streamId"]),
    }


def _placed(rows: Columns) -> dict[str, Any]:
    node = cupti.ids(rows["graphNodeId"], zero_is_none=True)
    # The upper half of a node's id is its graph's.
    graph = each(lambda ids: ids >> 32, node)
    return {"start": rows["start"], "end": rows["end"], **_operand(rows), "graph_node": node, "graph": graph}


class _Export:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.draft = Draft()
        self.texts: dict[int, str] = dict(database.rows("select id, cast(value as text) from StringIds"))

    def trace(self) -> Trace:
        with ThreadPoolExecutor(1) as pool:
            columns = "start end globalTid correlationId nameId returnValue"
            calls = pool.submit(self.database.integers, f"{_CUPTI}RUNTIME", columns)
            self.draft[Activities] += [
                self.kernels(),
                self.copies(),
                self.memsets(),
                self.graphs(),
                self.host_functions(),
            ]
            self.draft.add(self.ranges())
            self.draft[Stalls] += [self.stalls("PROFILER_OVERHEAD"), self.stalls(f"{_CUPTI}OVERHEAD")]
            self.draft[Streams] += self.streams()
            self.draft.add(self.devices())
        self.draft.add(self.calls(calls.result()))
        del calls  # its raw columns
        self.draft.add(self.threads())
        return self.draft.finish(Origin(NSYS, self.version(), self.program()))

    def names(self, ids: Array, is_function: bool = False) -> Array:
        """Only texts that records refer to are kept: the others include the program's whole environment."""
        if is_function:
            return self.draft.strings.translate(ids, lambda i: without_cuda_version(self.texts.get(i) or "unknown"))
        return self.draft.strings.translate(ids, self.texts.get)

    def calls(self, rows: Columns) -> Calls:
        calls = Calls.of(
            **_on_thread(rows),
            name=self.names(rows["nameId"], is_function=True),
            symbol=self.names(rows["nameId"]),
            correlation=cupti.ids(rows["correlationId"], zero_is_none=True),
            result=cupti.ids(rows["returnValue"]),
        )
        sources = [self.database.integers(_CUPTI + t, f"{_OPERAND} eventId") for t in ("SYNCHRONIZATION", "CUDA_EVENT")]
        operands = Calls.join(Calls.of(**_operand(source), event=cupti.ids(source["eventId"])) for source in sources)
        return cupti.with_operands(calls, operands)

    def kernels(self) -> Activities:
        columns = f"{_PLACED} demangledName mangledName {' '.join(cupti.KERNEL_SHAPE.values())}"
        rows = self.database.integers(f"{_CUPTI}KERNEL", columns)
        return Activities.of(
            **_placed(rows),
            **{ours: rows[theirs] for ours, theirs in cupti.KERNEL_SHAPE.items()},
            kind=ActivityKind.KERNEL,
            name=self.names(rows["demangledName"]),
            mangled=self.names(rows["mangledName"]),
        )

    def copies(self) -> Activities:
        rows = self.database.integers(f"{_CUPTI}MEMCPY", f"{_PLACED} {cupti.COPY_COLUMNS}")
        return Activities.of(**_placed(rows), **cupti.copy_traits(rows, pageable_is=0))

    def host_functions(self) -> Activities:
        rows = self.database.integers(f"{_CUPTI}GRAPH_HOST_NODE_AND_HOST_LAUNCH", _PLACED)
        return Activities.of(**_placed(rows), kind=ActivityKind.HOST_FUNCTION)

    def memsets(self) -> Activities:
        rows = self.database.integers(f"{_CUPTI}MEMSET", f"{_PLACED} bytes memKind")
        memory = cupti.memories(rows["memKind"], pageable_is=0)
        return Activities.of(**_placed(rows), kind=ActivityKind.MEMSET, bytes=rows["bytes"], target_memory=memory)

    def graphs(self) -> Activities:
        rows = self.database.integers(f"{_CUPTI}GRAPH_TRACE", f"{_PLACED} graphExecId")
        return Activities.of(**_placed(rows) | {"graph": cupti.ids(rows["graphExecId"])}, kind=ActivityKind.GRAPH)

    def ranges(self) -> Ranges:
        if "NVTX_EVENTS" not in self.database:
            return Ranges.of()
        rows = self.database.integers("NVTX_EVENTS", "start end globalTid textId domainId eventType")
        is_range = np.flatnonzero(np.isin(rows["eventType"], _PUSHED + _STARTED))
        rows, index = {name: take(values, is_range) for name, values in rows.items()}, self.draft.strings.index
        literal = self.database.each_row(f"select cast(text as text) from NVTX_EVENTS not indexed where {_IS_RANGE}")
        name = np.fromiter((NULL if text is None else index(text) for (text,) in literal), np.int32, len(is_range))
        name = np.where(name == NULL, self.names(rows["textId"]), name)
        domains = self.database.rows(f"select cast(text as text) from NVTX_EVENTS where {_IS_DOMAIN}")
        created = self.database.integers("NVTX_EVENTS", "globalTid domainId", _IS_DOMAIN)
        domain = find(
            (_process(created["globalTid"]), created["domainId"]), (_process(rows["globalTid"]), rows["domainId"])
        )
        return Ranges.of(
            **_on_thread(rows),
            kind=RangeKind.ANNOTATION,
            name=np.where(name == NULL, self.draft.strings.index(""), name),
            domain=take(self.draft.strings.indexes([text for (text,) in domains]), domain),
            style=np.where(np.isin(rows["eventType"], _PUSHED), RangeStyle.PUSH_POP, RangeStyle.START_END),
        )

    def stalls(self, table: str) -> Stalls:
        rows = self.database.integers(table, "start end globalTid nameId correlationId")
        used, which = np.unique(rows["nameId"], return_inverse=True)
        kinds = np.array([cupti.stall_kind(self.texts.get(int(index)) or "") for index in used], np.int8)
        correlation = cupti.ids(rows["correlationId"], zero_is_none=True)
        return Stalls.of(**_on_thread(rows), kind=take(kinds, which, StallKind.TRACING), correlation=correlation)

    def streams(self) -> list[Streams]:
        """Legacy streams come first, because their row among the others can say that they are ordinary."""
        parts = []
        for table, column in (("CONTEXT_INFO", "nullStreamId"), ("NULL_STREAM", "streamId"), ("STREAM", "streamId")):
            rows = self.database.integers(f"TARGET_INFO_CUDA_{table}", f"processId contextId {column} flag")
            kind = cupti.stream_kinds(rows["flag"]) if table == "STREAM" else StreamKind.LEGACY
            parts.append(
                Streams.of(
                    process=rows["processId"],
                    context=cupti.ids(rows["contextId"]),
                    stream=cupti.ids(rows[column]),
                    kind=kind,
                )
            )
        return parts

    def devices(self) -> Devices:
        if "TARGET_INFO_GPU" not in self.database:
            return Devices.of()
        columns = f"id cuDevice computeMajor computeMinor {' '.join(_DEVICE_LIMITS.values())}"
        rows = self.database.integers("TARGET_INFO_GPU", columns)
        names = [name for (name,) in self.database.rows("select cast(name as text) from TARGET_INFO_GPU")]
        devices = Devices.of(
            device=cupti.ids(np.where(rows["cuDevice"] >= 0, rows["cuDevice"], rows["id"])),
            name=self.draft.strings.indexes(names),
            compute_capability=np.maximum(rows["computeMajor"] * 10 + rows["computeMinor"], NULL),
            **{ours: cupti.ids(rows[theirs]) for ours, theirs in _DEVICE_LIMITS.items()},
        )
        return devices.rows(devices.multiprocessors != 0)  # Windows lists display adapters too

    def threads(self) -> Threads:
        """Only those that called CUDA: the export lists every thread of the machine."""
        rows, calls = self.database.integers("ThreadNames", "globalTid nameId priority"), self.draft[Calls][0]
        process, thread = _process(rows["globalTid"]), rows["globalTid"] & 0xFFFFFF
        used = find((calls.process, calls.thread), (process, thread)) != NULL
        name = self.names(rows["nameId"][used])
        return Threads.of(process=process[used], thread=thread[used], name=name, priority=rows["priority"][used])

    def version(self) -> str:
        for table in ("META_DATA_EXPORT", "EXPORT_META_DATA"):
            if table in self.database:
                for (value,) in self.database.rows(f"select value from {table} where name = 'EXPORT_PRODUCT_VERSION'"):
                    return str(value)
        return ""

    def program(self) -> str:
        if "PROCESSES" not in self.database or not len(self.draft[Calls][0]):
            return ""
        rows = self.database.rows("select name from PROCESSES where pid = ?", int(self.draft[Calls][0].process[0]))
        name = program_name([str(rows[0][0] or "")]) if rows else ""
        return "" if name == "nsys-launcher" else name  # old releases note the name before the program starts


READER = Reader(
    opens="Nsight Systems' exports",
    recognizes=lambda stream: has_table(stream, "StringIds"),
    read=lambda stream: read_export(stream.as_file()),
)
