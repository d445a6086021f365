"""The Chrome trace that torch.profiler writes through its library Kineto."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from gpuwhy.columns.arrays import Array, find, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import without_cuda_version
from gpuwhy.readers import cupti
from gpuwhy.readers.chrome.events import (
    ChromeEvent,
    events_of,
    integer,
    integers,
    is_json,
    thread_columns,
    time_columns,
)
from gpuwhy.readers.chrome.python_calls import with_frames
from gpuwhy.readers.function_ids import function_name
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.io.json_array import NoArrayError
from gpuwhy.readers.reader import Reader
from gpuwhy.support.errors import UnreadableError
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind, Direction, Memory
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.processes import Processes
from gpuwhy.trace.tables.ranges import RangeKind, Ranges
from gpuwhy.trace.tables.stalls import Stalls
from gpuwhy.trace.tracers import TORCH_PROFILER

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


class _Event(ChromeEvent):
    args: _Arguments | None = None


_NO_ARGUMENTS = _Arguments()
_HOST_CATEGORIES = {"cuda_runtime", "cuda_driver", *_RANGES}
_GPU_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset")


def read(stream: InputStream) -> Trace:
    events = events_of(stream, _Event)
    profile = _KinetoEvents()
    with suppress(NoArrayError):
        for batch in events.batches():
            profile.add(batch)
    if not profile.is_kineto:
        if events.damage["cut-off"] or stream.is_cut_off:
            raise UnreadableError("is cut off before its first whole event. Copy or export it again.")
        raise UnreadableError(
            "is JSON but no PyTorch profiler trace. Write one with `profile.export_chrome_trace(path)`."
        )
    profile.draft.damage += events.damage
    return profile.trace(events.other_array("deviceProperties"), events.other_object("distributedInfo"))


def _is_gpu_work(event: _Event) -> bool:
    """Other tools have a category "kernel" too. Kineto's events also name their stream or their call."""
    arguments = event.args or _NO_ARGUMENTS
    return arguments.stream != NULL or arguments.correlation != NULL or str(event.tid).startswith("stream ")


def _values(events: list[_Event], name: str) -> list[Any]:
    return [getattr(event.args or _NO_ARGUMENTS, name) for event in events]


def _argument(events: list[_Event], name: str) -> Array:
    return cupti.ids(integers(_values(events, name)))


def _function(event: _Event) -> str:
    """A profiler that is older than the driver has no name for a new function, but keeps its id."""
    if event.name == "INVALID" and event.args:
        return function_name("driver" if event.cat == "cuda_driver" else "runtime", integer(event.args.cbid))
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
        self.is_kineto = False
        self.operands: list[Calls] = []

    def add(self, batch: list[_Event]) -> None:
        events: dict[str, list[_Event]] = defaultdict(list)
        for event in batch:
            if event.ph == "X":
                events[_OLD_CATEGORIES.get(event.cat, event.cat)].append(event)
        on_gpu = (event for category in _GPU_CATEGORIES for event in events[category])
        self.is_kineto = self.is_kineto or not _HOST_CATEGORIES.isdisjoint(events) or any(map(_is_gpu_work, on_gpu))
        draft, stalls = self.draft, events["overhead"]
        draft.add(self.calls(events["cuda_runtime"] + events["cuda_driver"]))
        self.operands += self.sync_operands(events["cuda_sync"])
        draft[Activities] += [self.kernels(events["kernel"]), self.copies(events["gpu_memcpy"])]
        draft.add(self.memsets(events["gpu_memset"]))
        draft[Ranges] += [self.ranges(events[category], kind) for category, kind in _RANGES.items()]
        draft.add(Stalls.of(**time_columns(stalls), kind=[cupti.stall_kind(e.name) for e in stalls]))

    def trace(self, devices: list[Any], job: dict[str, Any]) -> Trace:
        draft, calls = self.draft, Calls.join(self.draft[Calls])
        # The pid of a GPU event is its device, so its process is that of its call.
        usual = int(calls.process[0]) if len(calls) else 0

        def process_of(correlation: Array) -> Array:
            return take(calls.process, find((calls.correlation,), (correlation,)), usual)

        operands, activities = Calls.join(self.operands), Activities.join(draft[Activities])
        draft[Calls] = [cupti.with_operands(calls, replace(operands, process=process_of(operands.correlation)))]
        draft[Activities] = [replace(activities, process=process_of(activities.correlation))]
        draft[Devices] += [self.device(properties) for properties in devices if isinstance(properties, dict)]
        if "rank" in job:
            place = {name: min(integer(job.get(name)), 2**31 - 1) for name in ("rank", "world_size")}
            draft.add(Processes.of(process=[usual], **place))
        draft[Ranges] = [with_frames(Ranges.join(draft[Ranges]), draft.strings.freeze(), draft.stacks)]
        return draft.finish(Origin(TORCH_PROFILER))

    def placed(self, events: list[_Event]) -> dict[str, Array]:
        columns = {name: _argument(events, name) for name in ("correlation", "device", "context", "stream")}
        in_graph = {name: cupti.ids(_argument(events, name), zero_is_none=True) for name in ("graph", "graph_node")}
        # A file that has been cut down may say these only by its layout.
        if (columns["device"] == NULL).any() or (columns["stream"] == NULL).any():
            layout: dict[str, list[Any]] = {
                "device": [e.pid for e in events],
                "stream": [str(e.tid).removeprefix("stream ") for e in events],
            }
            columns |= {k: np.where(columns[k] == NULL, cupti.ids(integers(v)), columns[k]) for k, v in layout.items()}
        return {**time_columns(events), **columns, **in_graph}

    def calls(self, events: list[_Event]) -> Calls:
        names = self.draft.strings.indexes([_function(event) for event in events])
        return Calls.of(**thread_columns(events), name=names, correlation=_argument(events, "correlation"))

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
            shape |= {f"{part}_{axis}": integers([s[index] for s in sizes]) for index, axis in enumerate("xyz")}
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
            bytes=integers(_values(events, "bytes")),
            direction=direction,
            source_memory=source,
            target_memory=target,
        )

    def memsets(self, events: list[_Event]) -> Activities:
        return Activities.of(**self.placed(events), kind=ActivityKind.MEMSET, bytes=integers(_values(events, "bytes")))

    def ranges(self, events: list[_Event], kind: RangeKind) -> Ranges:
        names = self.draft.strings.indexes([event.name for event in events])
        kinds = np.full(len(events), kind)
        if kind == RangeKind.OPERATOR:
            kinds[[bool(_ANNOTATION_NAME.fullmatch(event.name)) for event in events]] = RangeKind.ANNOTATION
        return Ranges.of(**thread_columns(events), kind=kinds, name=names)

    def device(self, properties: dict[str, Any]) -> Devices:
        def number(key: str) -> int:
            return min(integer(properties.get(key)), 2**31 - 1)

        return Devices.of(
            device=cupti.ids(integers([integer(properties.get("id"))])),
            name=self.draft.strings.index(str(properties.get("name", ""))),
            multiprocessors=number("numSms"),
            max_warps=number("maxThreadsPerMultiprocessor") // max(number("warpSize"), 32),
            max_registers=number("regsPerMultiprocessor"),
            max_shared=number("sharedMemPerMultiprocessor"),
            compute_capability=max(number("computeMajor") * 10 + number("computeMinor"), NULL),
        )


READER = Reader(opens="PyTorch's profiler traces", recognizes=is_json, read=read)
