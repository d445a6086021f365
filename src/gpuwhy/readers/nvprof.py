"""The SQLite database that `nvprof -o` writes: CUPTI's records as they are, for one process."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpuwhy import _core
from gpuwhy.columns.arrays import Array, find, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.software import with_command
from gpuwhy.readers import cupti
from gpuwhy.readers.function_ids import Domain, function_name
from gpuwhy.readers.io.database import Database, has_table, opened_database
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.reader import Reader
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.ranges import RangeKind, Ranges, RangeStyle
from gpuwhy.trace.tables.stalls import Stalls
from gpuwhy.trace.tables.streams import StreamKind, Streams
from gpuwhy.trace.tracers import NVPROF

_PLACED = "start end deviceId contextId streamId correlationId runtimeCorrelationId graphId graphNodeId"
_DEVICE_LIMITS = {
    "multiprocessors": "numMultiprocessors",
    "copy_engines": "numMemcpyEngines",
    "max_warps": "maxWarpsPerMultiprocessor",
    "max_blocks": "maxBlocksPerMultiprocessor",
    "max_registers": "maxRegistersPerMultiprocessor",
    "max_shared": "maxSharedMemoryPerMultiprocessor",
}
_STARTS, _ENDS = 2, 4  # a marker's flags
_PROCESS, _THREAD = 1, 2  # kinds of object
_MIGRATIONS = "counterKind in (1, 2, 8)"
_THREAD_BITS = 0xFFFFFFFF


def read(stream: InputStream) -> Trace:
    with opened_database(stream.as_file()) as database:
        return _NvprofDatabase(database).trace()


class _NvprofDatabase:
    def __init__(self, database: Database) -> None:
        self.database, self.draft = database, Draft()
        self.texts: dict[int, str] = dict(database.rows("select _id_, cast(value as text) from StringTable"))
        self.process = 0

    def rows(self, kind: str, columns: str, where: str | None = None) -> dict[str, Array]:
        return self.database.integers(cupti.TABLE + kind, columns, where)

    def trace(self) -> Trace:
        draft, calls = self.draft, Calls.join([self.calls("runtime"), self.calls("driver")])
        self.process = int(calls.process[0]) if len(calls) else 0
        draft.add(cupti.with_operands(calls, self.operands()))
        # A run that collects metrics serializes its kernels, and has them in a table of their own.
        draft[Activities] += [self.kernels("CONCURRENT_KERNEL"), self.kernels("KERNEL")]
        draft[Activities] += [self.copies("MEMCPY"), self.copies("MEMCPY2"), self.memsets(), self.graphs()]
        draft.add(self.ranges())
        draft.add(self.stalls())
        draft[Streams] += self.streams()
        draft.add(self.devices())
        draft.damage["unread-migration"] = len(self.rows("UNIFIED_MEMORY_COUNTER", "start", _MIGRATIONS)["start"])
        names = self.rows("NAME", "name", f"objectKind = {_PROCESS}")["name"]
        command = (self.texts.get(int(names[0])) or "").split() if len(names) else []
        version = "".join(map(str, self.database.integers("Version", "version")["version"][:1]))
        return draft.finish(with_command(Origin(NVPROF, version), command))

    def names(self, ids: Array, spelled: Callable[[str], str] = str) -> Array:
        return self.draft.strings.translate(ids, lambda index: spelled(self.texts.get(index) or "unknown"))

    def calls(self, domain: Domain) -> Calls:
        rows = self.rows(domain.upper(), "cbid start end processId threadId correlationId returnValue")
        return Calls.of(
            start=rows["start"],
            end=rows["end"],
            process=rows["processId"],
            thread=rows["threadId"] & _THREAD_BITS,
            name=self.draft.strings.translate(rows["cbid"], lambda number: function_name(domain, number)),
            correlation=rows["correlationId"],
            result=cupti.ids(rows["returnValue"]),
        )

    def operands(self) -> Calls:
        contexts, parts = self.rows("CONTEXT", "contextId deviceId"), []
        for kind, event in (("SYNCHRONIZATION", "cudaEventId"), ("CUDA_EVENT", "eventId")):
            rows = self.rows(kind, f"correlationId contextId streamId {event}")
            parts.append(
                Calls.of(
                    correlation=rows["correlationId"],
                    process=self.process,
                    device=take(cupti.ids(contexts["deviceId"]), find((contexts["contextId"],), (rows["contextId"],))),
                    context=cupti.ids(rows["contextId"]),
                    stream=cupti.ids(rows["streamId"]),
                    event=cupti.ids(rows[event]),
                )
            )
        return Calls.join(parts)

    def placed(self, rows: dict[str, Array]) -> dict[str, Any]:
        correlation = np.where(rows["runtimeCorrelationId"] > 0, rows["runtimeCorrelationId"], rows["correlationId"])
        return {
            "start": rows["start"],
            "end": rows["end"],
            "process": self.process,
            "correlation": cupti.ids(correlation, zero_is_none=True),
            **{name: cupti.ids(rows[f"{name}Id"]) for name in ("device", "context", "stream")},
            "graph": cupti.ids(rows["graphId"], zero_is_none=True),
            "graph_node": cupti.ids(rows["graphNodeId"], zero_is_none=True),
        }

    def kernels(self, kind: str) -> Activities:
        rows = self.rows(kind, f"{_PLACED} name {' '.join(cupti.KERNEL_SHAPE.values())}")
        return Activities.of(
            **self.placed(rows),
            **{ours: rows[theirs] for ours, theirs in cupti.KERNEL_SHAPE.items()},
            kind=ActivityKind.KERNEL,
            name=self.names(rows["name"], _core.demangle),
            mangled=self.names(rows["name"]),
        )

    def copies(self, kind: str) -> Activities:
        rows = self.rows(kind, f"{_PLACED} {cupti.COPY_COLUMNS}")
        return Activities.of(**self.placed(rows), **cupti.copy_traits(rows, pageable_is=1))

    def memsets(self) -> Activities:
        rows = self.rows("MEMSET", f"{_PLACED} bytes memoryKind")
        memory = cupti.memories(rows["memoryKind"], pageable_is=1)
        return Activities.of(**self.placed(rows), kind=ActivityKind.MEMSET, bytes=rows["bytes"], target_memory=memory)

    def graphs(self) -> Activities:
        return Activities.of(**self.placed(self.rows("GRAPH_TRACE", _PLACED)), kind=ActivityKind.GRAPH)

    def threads_of(self, kind: str) -> Array:
        """An object's id is a blob, which for a thread holds the process's id and then its own."""
        if cupti.TABLE + kind not in self.database:
            return np.zeros(0, np.int64)
        query = f"select objectKind, cast(ifnull(objectId, '') as blob) from {cupti.TABLE}{kind}"
        found = (int.from_bytes(b[4:8], "little") if k == _THREAD else NULL for k, b in self.database.rows(query))
        return np.fromiter(found, np.int64)

    def ranges(self) -> Ranges:
        rows, thread = self.rows("MARKER", "flags timestamp id name domain"), self.threads_of("MARKER")
        starts, ends = (np.flatnonzero(rows["flags"] & flag) for flag in (_STARTS, _ENDS))
        closing = take(ends, find((rows["id"][ends],), (rows["id"][starts],)))
        domain = rows["domain"][starts]
        return Ranges.of(
            start=rows["timestamp"][starts],
            end=take(rows["timestamp"], closing),
            process=self.process,
            thread=thread[starts],
            kind=RangeKind.ANNOTATION,
            name=self.names(rows["name"][starts]),
            domain=np.where(domain > 0, self.names(domain), NULL),
            style=np.where((closing != NULL) & (thread[closing] != thread[starts]), RangeStyle.START_END, NULL),
        )

    def stalls(self) -> Stalls:
        rows = self.rows("OVERHEAD", "start end overheadKind")
        kind, thread = cupti.stall_kinds(rows["overheadKind"]), self.threads_of("OVERHEAD")
        return Stalls.of(start=rows["start"], end=rows["end"], process=self.process, thread=thread, kind=kind)

    def streams(self) -> list[Streams]:
        contexts, streams = (
            self.rows("CONTEXT", "contextId nullStreamId"),
            self.rows("STREAM", "contextId streamId flag"),
        )
        legacy = {
            "context": cupti.ids(contexts["contextId"]),
            "stream": cupti.ids(contexts["nullStreamId"]),
            "kind": StreamKind.LEGACY,
        }
        flags = cupti.stream_kinds(streams["flag"])
        created = {"context": cupti.ids(streams["contextId"]), "stream": cupti.ids(streams["streamId"]), "kind": flags}
        return [Streams.of(**columns, process=self.process) for columns in (legacy, created)]

    def devices(self) -> Devices:
        major, minor = "computeCapabilityMajor", "computeCapabilityMinor"
        rows = self.rows("DEVICE", f"id name {major} {minor} {' '.join(_DEVICE_LIMITS.values())}")
        return Devices.of(
            device=cupti.ids(rows["id"]),
            name=self.names(rows["name"]),
            compute_capability=np.maximum(rows[major] * 10 + rows[minor], NULL),
            **{ours: cupti.ids(rows[theirs]) for ours, theirs in _DEVICE_LIMITS.items()},
        )


READER = Reader(opens="nvprof's databases", recognizes=lambda stream: has_table(stream, "StringTable"), read=read)
