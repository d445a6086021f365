"""The JSON that torch.profiler writes. Its times are microseconds, whatever `displayTimeUnit` says."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpuwhy.readers import cupti
from gpuwhy.trace.arrays import NULL, Array, find, take
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.errors import GpuwhyError
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.names import without_cuda_version
from gpuwhy.trace.schema import (
    Activities,
    ActivityKind,
    Calls,
    Devices,
    Direction,
    Memory,
    RangeKind,
    Ranges,
    Stalls,
)

_OLD_CATEGORIES = {
    "Kernel": "kernel",
    "Memcpy": "gpu_memcpy",
    "Memset": "gpu_memset",
    "Runtime": "cuda_runtime",
    "Operator": "cpu_op",
}
_RANGES = {
    "user_annotation": RangeKind.ANNOTATION,
    "cpu_op": RangeKind.OPERATOR,
    "python_function": RangeKind.PYTHON_FRAME,
}
_COPY_NAME = re.compile(r"Memcpy (\w)to(\w)(?: \((.+) -> (.+)\))?")
_DIRECTIONS = {"HD": Direction.UPLOAD, "DH": Direction.DOWNLOAD, "DD": Direction.WITHIN_DEVICE}
_DIRECTIONS |= {"HH": Direction.WITHIN_HOST, "PP": Direction.PEER}
# Before user_annotation existed, annotations were listed as operators.
_ANNOTATION_NAME = re.compile(r"[^:]*#[^:]*")


class _Arguments(msgspec.Struct, gc=False):
    # Annotations carry any arguments that their author chose, so none can be required to have a type.
    correlation: Any = NULL
    device: Any = NULL
    context: Any = NULL
    stream: Any = NULL
    bytes: Any = NULL
    grid: Any = (NULL, NULL, NULL)
    block: Any = (NULL, NULL, NULL)
    registers: Any = msgspec.field(name="registers per thread", default=NULL)
    shared: Any = msgspec.field(name="shared memory", default=NULL)
    graph: Any = msgspec.field(name="graph id", default=NULL)
    graph_node: Any = msgspec.field(name="graph node id", default=NULL)
    wait_on_stream: Any = NULL
    record: Any = msgspec.field(name="wait_on_cuda_event_record_corr_id", default=NULL)


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str = NULL
    tid: int | str = NULL
    ts: int | float = 0
    dur: float = 0
    args: _Arguments = msgspec.field(default_factory=_Arguments)


class _File(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]
    device_properties: list[dict[str, Any]] = []


def read(path: Path, shown: str) -> Trace:
    try:
        content = msgspec.json.decode(_text(path.read_bytes()), type=_File | list[_Event])
        file = content if isinstance(content, _File) else _File(content)
        return _Profile(file).trace()
    except (msgspec.ValidationError, TypeError, OverflowError, _NoEventsError) as error:
        raise GpuwhyError(
            f"{shown} is JSON but no PyTorch profiler trace. Write one with `profile.export_chrome_trace(path)`."
        ) from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise GpuwhyError(f"{shown} is not valid JSON ({error}). Export the trace again.") from error


def _text(data: bytes) -> bytes | str:
    """Editors on Windows add a byte order mark, and its shells write UTF-16."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding)


class _NoEventsError(Exception):
    pass


def _integers(values: Iterable[Any]) -> Array:
    return np.fromiter(values, np.int64)


def _argument(events: list[_Event], name: str) -> Array:
    return cupti.ids(_integers(getattr(event.args, name) for event in events))


def _identifier(value: int | str) -> int:
    """Old files write ids as text, and thread ids can be negative or wider than a column."""
    return int(value) & (2**63 - 1) if isinstance(value, int) or value.lstrip("-").isdigit() else NULL


def _copy_traits(name: str) -> tuple[int, int, int]:
    if not (match := _COPY_NAME.match(name)):
        return NULL, NULL, NULL
    source, target = (
        Memory.__members__.get((word or "").upper().replace(" ", "_"), NULL) for word in match.group(3, 4)
    )
    return _DIRECTIONS.get((match[1] + match[2]).replace("A", "D"), NULL), source, target


class _Profile:
    def __init__(self, file: _File) -> None:
        self.file = file
        self.draft = Draft()
        self.events: dict[str, list[_Event]] = defaultdict(list)
        for event in file.trace_events:
            if event.ph == "X":
                self.events[_OLD_CATEGORIES.get(event.cat, event.cat)].append(event)
        if not self.events.keys() & {*_OLD_CATEGORIES.values(), *_RANGES, "cuda_driver"}:
            raise _NoEventsError

    def trace(self) -> Trace:
        calls = self.calls()
        self.draft.calls.append(calls)
        for activities in (self.kernels(), self.copies(), self.memsets()):
            # The pid of a GPU event is its device. One file is one process.
            process = np.full(len(activities), calls.process[0] if len(calls) else 0, np.int32)
            self.draft.activities.append(replace(activities, process=process))
        self.draft.ranges += [self.ranges(self.events[category], kind) for category, kind in _RANGES.items()]
        stalls = self.events["overhead"]
        self.draft.stalls.append(Stalls.of(**self.timed(stalls), kind=[cupti.stall_kind(e.name) for e in stalls]))
        self.draft.devices += map(self.device, self.file.device_properties)
        return self.draft.finish(Origin("torch"))

    def timed(self, events: list[_Event]) -> dict[str, Array]:
        # Whole microseconds apart from their fraction: epoch nanoseconds are beyond a float's precision.
        start = _integers(int(event.ts) * 1000 + round(event.ts % 1 * 1000) for event in events)
        return {"start": start, "end": np.where(start, start + _integers(round(e.dur * 1000) for e in events), 0)}

    def on_thread(self, events: list[_Event]) -> dict[str, Array]:
        threads = _integers(_identifier(event.tid) for event in events)
        return {**self.timed(events), "process": _integers(_identifier(e.pid) for e in events), "thread": threads}

    def placed(self, events: list[_Event]) -> dict[str, Array]:
        columns = {name: _argument(events, name) for name in ("correlation", "device", "context", "stream")}
        in_graph = {name: cupti.ids(_argument(events, name), zero_is_none=True) for name in ("graph", "graph_node")}
        return {**self.timed(events), **columns, **in_graph}

    def calls(self) -> Calls:
        events = self.events["cuda_runtime"] + self.events["cuda_driver"]
        names = self.draft.strings.indexes([without_cuda_version(event.name) for event in events])
        calls = Calls.of(**self.on_thread(events), name=names, correlation=_argument(events, "correlation"))
        # Event records have no entry of their own, but each wait names the record that it is for.
        syncs = self.events["cuda_sync"]
        record, place = _argument(syncs, "record"), {name: _argument(syncs, name) for name in ("device", "context")}
        waits = Calls.of(
            correlation=_argument(syncs, "correlation"), stream=_argument(syncs, "stream"), event=record, **place
        )
        records = Calls.of(correlation=record, stream=_argument(syncs, "wait_on_stream"), event=record, **place)
        operands = Calls.join([waits, records.rows(record != NULL)])
        process = take(calls.process, find((calls.correlation,), (operands.correlation,)))
        return cupti.with_operands(calls, replace(operands, process=process))

    def kernels(self) -> Activities:
        events = self.events["kernel"]
        shape: dict[str, Array] = {}
        for part in ("grid", "block"):
            sizes = np.array([getattr(event.args, part) for event in events], np.int64).reshape(len(events), 3)
            shape |= {f"{part}_{axis}": column for axis, column in zip("xyz", sizes.T, strict=True)}
        return Activities.of(
            **self.placed(events),
            **shape,
            kind=ActivityKind.KERNEL,
            name=self.draft.strings.indexes([event.name for event in events]),
            registers=_argument(events, "registers"),
            static_shared=_argument(events, "shared"),  # the file has only the sum of static and dynamic
        )

    def copies(self) -> Activities:
        events = self.events["gpu_memcpy"]
        direction, source, target = np.array([_copy_traits(event.name) for event in events]).reshape(-1, 3).T
        return Activities.of(
            **self.placed(events),
            kind=ActivityKind.COPY,
            bytes=_integers(event.args.bytes for event in events),
            direction=direction,
            source_memory=source,
            target_memory=target,
        )

    def memsets(self) -> Activities:
        events = self.events["gpu_memset"]
        sizes = _integers(event.args.bytes for event in events)
        return Activities.of(**self.placed(events), kind=ActivityKind.MEMSET, bytes=sizes)

    def ranges(self, events: list[_Event], kind: RangeKind) -> Ranges:
        kinds = [
            RangeKind.ANNOTATION if kind == RangeKind.OPERATOR and _ANNOTATION_NAME.fullmatch(event.name) else kind
            for event in events
        ]
        return Ranges.of(
            **self.on_thread(events), kind=kinds, name=self.draft.strings.indexes([e.name for e in events])
        )

    def device(self, properties: dict[str, Any]) -> Devices:
        return Devices.of(
            device=[properties.get("id", NULL)],
            name=self.draft.strings.index(str(properties.get("name", ""))),
            multiprocessors=properties.get("numSms", NULL),
            max_warps=properties.get("maxThreadsPerMultiprocessor", NULL) // (properties.get("warpSize") or 32),
            max_registers=properties.get("regsPerMultiprocessor", NULL),
            max_shared=properties.get("sharedMemPerMultiprocessor", NULL),
            compute_capability=max(properties.get("computeMajor", NULL) * 10 + properties.get("computeMinor", 0), NULL),
        )
