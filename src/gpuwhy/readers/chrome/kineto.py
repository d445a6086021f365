"""The JSON that torch.profiler writes. Its times are microseconds, whatever `displayTimeUnit` says."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from gpuwhy.columns.arrays import NULL, Array, find, take
from gpuwhy.platforms.names import without_cuda_version
from gpuwhy.readers import cupti
from gpuwhy.readers.function_ids import function_name
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.io.json_array import BLOCK_BYTES, JsonArray, NoArrayError
from gpuwhy.support.errors import UnreadableError
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.schema import (
    Activities,
    ActivityKind,
    Calls,
    Devices,
    Direction,
    Memory,
    Processes,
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
_COPY_NAME = re.compile(r"Memcpy (\w)to(\w)(?: \(([\w ]+) -> ([\w ]+)\))?")
_DIRECTIONS = {"HD": Direction.UPLOAD, "DH": Direction.DOWNLOAD, "DD": Direction.WITHIN_DEVICE}
_DIRECTIONS |= {"HH": Direction.WITHIN_HOST, "PP": Direction.PEER}
# Before user_annotation existed, annotations were listed as operators.
_ANNOTATION_NAME = re.compile(r"[^:#]*#[^:]*")


class _Arguments(msgspec.Struct, gc=False):
    # Annotations carry any arguments that their author chose, so none can be required to have a type.
    correlation: Any = NULL
    cbid: Any = NULL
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
    collective: Any = msgspec.field(name="Collective name", default=None)
    group: Any = msgspec.field(name="Process Group Name", default=None)
    members: Any = msgspec.field(name="Process Group Ranks", default="")
    sequence: Any = msgspec.field(name="Seq", default=NULL)
    wait_on_stream: Any = NULL
    record: Any = msgspec.field(name="wait_on_cuda_event_record_corr_id", default=NULL)


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: Any = NULL
    tid: Any = NULL
    ts: int | None = None  # these two arrive in nanoseconds
    dur: int | None = None
    args: _Arguments | None = None


_NO_ARGUMENTS = _Arguments()
_KNOWN_CATEGORIES = {*_OLD_CATEGORIES.values(), *_RANGES, "cuda_driver"}


def read(source: InputStream) -> Trace:
    events, profile = JsonArray(source.utf8_blocks(BLOCK_BYTES), "traceEvents", _Event, ["ts", "dur"]), _KinetoEvents()
    with suppress(NoArrayError):
        for batch in events.batches():
            profile.add(batch)
    if not profile.categories & _KNOWN_CATEGORIES:
        if events.damage["cut-off"] or source.is_cut_off:
            raise UnreadableError("is cut off before its first whole event. Copy or export it again.")
        raise UnreadableError(
            "is JSON but no PyTorch profiler trace. Write one with `profile.export_chrome_trace(path)`."
        )
    profile.draft.damage += events.damage
    return profile.trace(events.other_array("deviceProperties"), events.other_object("distributedInfo"))


def _integer(value: Any) -> int:
    """Old files write ids as text, and thread ids can be negative or wider than a column."""
    try:
        return int(value) if int(value) == NULL else int(value) & (2**63 - 1)
    except (TypeError, ValueError, OverflowError):
        return NULL


def _integers(values: list[Any]) -> Array:
    try:
        return np.fromiter(values, np.int64, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.fromiter(map(_integer, values), np.int64, len(values))


def _values(events: list[_Event], name: str) -> list[Any]:
    return [getattr(event.args or _NO_ARGUMENTS, name) for event in events]


def _argument(events: list[_Event], name: str) -> Array:
    return cupti.ids(_integers(_values(events, name)))


def _function(event: _Event) -> str:
    """A profiler that is older than the driver has no name for a new function, but keeps its id."""
    if event.name == "INVALID" and event.args:
        return function_name("driver" if event.cat == "cuda_driver" else "runtime", _integer(event.args.cbid))
    return without_cuda_version(event.name.strip())


@lru_cache(64)
def _copy_traits(name: str) -> tuple[int, int, int]:
    if not (match := _COPY_NAME.match(name)):
        return NULL, NULL, NULL
    source, target = (
        Memory.__members__.get((word or "").upper().replace(" ", "_"), NULL) for word in match.group(3, 4)
    )
    return _DIRECTIONS.get((match[1] + match[2]).replace("A", "D"), NULL), source, target


class _KinetoEvents:
    """Turns each batch of events into columns at once, so that memory follows the tables and not the text."""

    def __init__(self) -> None:
        self.draft = Draft()
        self.categories: set[str] = set()
        self.operands: list[Calls] = []

    def add(self, batch: list[_Event]) -> None:
        events: dict[str, list[_Event]] = defaultdict(list)
        for event in batch:
            if event.ph == "X":
                events[_OLD_CATEGORIES.get(event.cat, event.cat)].append(event)
        self.categories.update(events)
        draft, stalls = self.draft, events["overhead"]
        draft.calls.append(self.calls(events["cuda_runtime"] + events["cuda_driver"]))
        self.operands += self.sync_operands(events["cuda_sync"])
        draft.activities += [self.kernels(events["kernel"]), self.copies(events["gpu_memcpy"])]
        draft.activities.append(self.memsets(events["gpu_memset"]))
        draft.ranges += [self.ranges(events[category], kind) for category, kind in _RANGES.items()]
        draft.stalls.append(Stalls.of(**self.timed(stalls), kind=[cupti.stall_kind(e.name) for e in stalls]))

    def trace(self, devices: list[Any], job: dict[str, Any]) -> Trace:
        draft, calls = self.draft, Calls.join(self.draft.calls)
        # The pid of a GPU event is its device, so its process is that of its call.
        usual = int(calls.process[0]) if len(calls) else 0

        def process_of(correlation: Array) -> Array:
            return take(calls.process, find((calls.correlation,), (correlation,)), usual)

        operands, activities = Calls.join(self.operands), Activities.join(draft.activities)
        draft.calls = [cupti.with_operands(calls, replace(operands, process=process_of(operands.correlation)))]
        draft.activities = [replace(activities, process=process_of(activities.correlation))]
        draft.devices += [self.device(properties) for properties in devices if isinstance(properties, dict)]
        if "rank" in job:
            place = {name: min(_integer(job.get(name)), 2**31 - 1) for name in ("rank", "world_size")}
            draft.processes.append(Processes.of(process=[usual], **place))
        return draft.finish(Origin("torch"))

    def timed(self, events: list[_Event]) -> dict[str, Array]:
        start = _integers([event.ts or 0 for event in events])
        end = _integers([0 if e.ts is None or e.dur is None else e.ts + e.dur for e in events])
        return {"start": start, "end": end}

    def on_thread(self, events: list[_Event]) -> dict[str, Array]:
        threads = _integers([event.tid for event in events])
        threads = np.where(threads == NULL, NULL, threads & (2**63 - 1))
        return {**self.timed(events), "process": _integers([event.pid for event in events]), "thread": threads}

    def placed(self, events: list[_Event]) -> dict[str, Array]:
        columns = {name: _argument(events, name) for name in ("correlation", "device", "context", "stream")}
        in_graph = {name: cupti.ids(_argument(events, name), zero_is_none=True) for name in ("graph", "graph_node")}
        # A file that has been cut down may say these only by its layout.
        if (columns["device"] == NULL).any() or (columns["stream"] == NULL).any():
            layout: dict[str, list[Any]] = {
                "device": [e.pid for e in events],
                "stream": [str(e.tid).removeprefix("stream ") for e in events],
            }
            columns |= {k: np.where(columns[k] == NULL, _integers(v), columns[k]) for k, v in layout.items()}
        return {**self.timed(events), **columns, **in_graph}

    def calls(self, events: list[_Event]) -> Calls:
        names = self.draft.strings.indexes([_function(event) for event in events])
        return Calls.of(**self.on_thread(events), name=names, correlation=_argument(events, "correlation"))

    def sync_operands(self, syncs: list[_Event]) -> list[Calls]:
        """Event records have no entry of their own, but each wait names the record that it is for."""
        record, place = _argument(syncs, "record"), {name: _argument(syncs, name) for name in ("device", "context")}
        waits = Calls.of(
            correlation=_argument(syncs, "correlation"), stream=_argument(syncs, "stream"), event=record, **place
        )
        records = Calls.of(correlation=record, stream=_argument(syncs, "wait_on_stream"), event=record, **place)
        return [waits, records.rows(record != NULL)]

    def kernels(self, events: list[_Event]) -> Activities:
        shape: dict[str, Array] = {}
        for part in ("grid", "block"):
            sizes = [s if isinstance(s, list) and len(s) == 3 else (NULL,) * 3 for s in _values(events, part)]
            shape |= {f"{part}_{axis}": _integers([s[index] for s in sizes]) for index, axis in enumerate("xyz")}
        return Activities.of(
            **self.placed(events),
            **shape,
            **self.communication(events),
            kind=ActivityKind.KERNEL,
            name=self.draft.strings.indexes([event.name for event in events]),
            registers=_argument(events, "registers"),
            static_shared=_argument(events, "shared"),  # the file has only the sum of static and dynamic
        )

    def communication(self, kernels: list[_Event]) -> dict[str, Array]:
        if not any(operations := _values(kernels, "collective")):
            return {}
        groups = zip(_values(kernels, "group"), _values(kernels, "members"), strict=True)
        return {
            "collective": self.draft.strings.indexes([(name and str(name)) or None for name in operations]),
            "communicator": self.draft.strings.indexes(
                [None if name is None else f"{name} {members}".strip() for name, members in groups]
            ),
            "sequence": _argument(kernels, "sequence"),
        }

    def copies(self, events: list[_Event]) -> Activities:
        direction, source, target = np.array([_copy_traits(event.name) for event in events]).reshape(-1, 3).T
        return Activities.of(
            **self.placed(events),
            kind=ActivityKind.COPY,
            bytes=_integers(_values(events, "bytes")),
            direction=direction,
            source_memory=source,
            target_memory=target,
        )

    def memsets(self, events: list[_Event]) -> Activities:
        return Activities.of(**self.placed(events), kind=ActivityKind.MEMSET, bytes=_integers(_values(events, "bytes")))

    def ranges(self, events: list[_Event], kind: RangeKind) -> Ranges:
        names = self.draft.strings.indexes([event.name for event in events])
        kinds = np.full(len(events), kind)
        if kind == RangeKind.OPERATOR:
            kinds[[bool(_ANNOTATION_NAME.fullmatch(event.name)) for event in events]] = RangeKind.ANNOTATION
        return Ranges.of(**self.on_thread(events), kind=kinds, name=names)

    def device(self, properties: dict[str, Any]) -> Devices:
        def number(key: str) -> int:
            return min(_integer(properties.get(key)), 2**31 - 1)

        return Devices.of(
            device=np.array([number("id")]),
            name=self.draft.strings.index(str(properties.get("name", ""))),
            multiprocessors=number("numSms"),
            max_warps=number("maxThreadsPerMultiprocessor") // max(number("warpSize"), 32),
            max_registers=number("regsPerMultiprocessor"),
            max_shared=number("sharedMemPerMultiprocessor"),
            compute_capability=max(number("computeMajor") * 10 + number("computeMinor"), NULL),
        )
