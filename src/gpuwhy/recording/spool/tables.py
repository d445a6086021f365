"""From one process's spool to its rows in a trace's tables."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpuwhy import _core
from gpuwhy.columns.arrays import Array, distinct, find, take
from gpuwhy.columns.types import NULL, ROW, Ids
from gpuwhy.platforms.names import without_cuda_version
from gpuwhy.platforms.source_files import source_line
from gpuwhy.readers import cupti
from gpuwhy.recording.spool.records import Fact, RangeMaker, Spool
from gpuwhy.recording.spool.stacks import parse_stacks
from gpuwhy.recording.spool.unfinished import with_blocked_launch, with_unfinished
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.graph_edges import GraphEdges
from gpuwhy.trace.tables.processes import Processes
from gpuwhy.trace.tables.ranges import RangeKind, Ranges, RangeStyle
from gpuwhy.trace.tables.stalls import StallKind, Stalls
from gpuwhy.trace.tables.streams import StreamKind, Streams

_OPERATOR = re.compile(r"::|Backward\d*$")
# Calls at a window's edge can have a stack and no record.
_MOST_UNRECORDED_STACKS = 8


class Annotation(NamedTuple):
    """A range that Python timed, on the recorder's clock."""

    name: str
    start: int
    end: int
    thread: int


def _columns(records: Array, *names: str) -> dict[str, Any]:
    return {name: records[name] for name in names}


def _ids(records: Array, *names: str) -> dict[str, Any]:
    return {name: cupti.ids(records[name]) for name in names}


class Process:
    def __init__(self, spool: Spool, process: int, draft: Draft) -> None:
        self.spool, self.records, self.process, self.draft = spool, spool.records, process, draft

    def add(self, annotations: Sequence[Annotation]) -> None:
        draft = self.draft
        work = Activities.join([self.kernels(), self.transfers(), self.host_functions()])
        calls = self.calls()
        if self.spool.facts(Fact.FLUSH_BLOCKED):
            calls, work = with_blocked_launch(calls, work)
        calls, work = with_unfinished(calls, work, max(self.spool.facts(Fact.TIME), default=0))
        draft.add(calls)
        draft.add(work)
        draft.add(Processes.of(rank=self.spool.facts(Fact.RANK), process=self.process))
        draft[Ranges] += [self.ranges(), self.marked(annotations)]
        draft[Stalls] += [self.stalls(), self.stack_costs()]
        draft[Streams] += self.streams()
        draft.add(self.devices())
        draft.add(self.graph_edges())
        draft.damage["dropped-record"] += sum(self.spool.facts(Fact.DROPPED))
        # Callbacks go on where another tool has redirected the records or switched them off.
        unrecorded = ~np.isin(self.records["call_sites"]["correlation"], calls.correlation)
        later = self.records["call_sites"]["start"] > calls.end.max(initial=0)
        if self.spool.facts(Fact.FINISHED) and not draft.damage["dropped-record"]:
            draft.damage["taken-over"] += int((unrecorded & later).sum() > _MOST_UNRECORDED_STACKS)

    def names(self, ids: Array, spelled: Callable[[str], str] = str) -> Array:
        texts = self.spool.texts
        return self.draft.strings.translate(cupti.ids(ids), lambda i: None if i == NULL else spelled(texts[i]))

    def device_of(self, context: Array) -> Array:
        contexts = self.records["contexts"]
        return take(cupti.ids(contexts["device"]), find((contexts["context"],), (context,)))

    def context_of(self, records: Array) -> Array:
        """The recorder leaves it out for a stream that is not of the caller's context."""
        streams, stated = self.records["streams"], cupti.ids(records["context"])
        owner = take(cupti.ids(streams["context"]), find((streams["stream"],), (records["stream"],)))
        return np.where(stated == NULL, owner, stated)

    def placed(self, records: Array) -> dict[str, Any]:
        optional = {
            name: cupti.ids(records[name], zero_is_none=True) for name in ("correlation", "graph", "graph_node")
        }
        return {
            **_columns(records, "start", "end"),
            **_ids(records, "device", "context", "stream"),
            **optional,
            "process": self.process,
        }

    def calls(self) -> Calls:
        records, operands = self.records["calls"], self.records["operands"]
        calls = Calls.of(
            **_columns(records, "start", "end", "thread", "correlation"),
            result=cupti.ids(records["result"]),
            process=self.process,
            name=self.names(records["name"], without_cuda_version),
            **self.call_sites(records["correlation"]),
        )
        context = self.context_of(operands)
        acted_on = Calls.of(
            **{name: cupti.ids(operands[name]) for name in ("correlation", "stream", "event")},
            process=self.process,
            context=context,
            device=self.device_of(context),
        )
        return cupti.with_operands(calls, acted_on)

    def call_sites(self, correlation: Ids) -> dict[str, Ids]:
        """Return the columns `stack` and `source` for the calls with these correlation ids."""
        sites = self.records["call_sites"]
        text_ids = cupti.ids(sites["stack"])
        used = distinct(text_ids[text_ids != NULL])
        parsed = parse_stacks(self.spool.texts[text] for text in used)
        stacks = [parsed[self.spool.texts[text]] for text in used]
        stack = np.array([self.draft.stacks.stack(frames) for frames in stacks], ROW)
        source = self.draft.strings.indexes(source_line(frames, Path.cwd()) for frames in stacks)
        of_call = take(find((used,), (text_ids,)), find((sites["correlation"],), (correlation,)))
        return {"stack": take(stack, of_call), "source": take(source, of_call)}

    def stack_costs(self) -> Stalls:
        columns = _columns(self.records["call_sites"], "start", "end", "thread")
        return Stalls.of(**columns, process=self.process, kind=StallKind.TRACING)

    def kernels(self) -> Activities:
        records = self.records["kernels"]
        shape = [f"{part}_{axis}" for part in ("grid", "block") for axis in "xyz"]
        return Activities.of(
            **self.placed(records),
            **_columns(records, *shape, "registers", "static_shared", "dynamic_shared"),
            kind=ActivityKind.KERNEL,
            name=self.names(records["name"], _core.demangle),
            mangled=self.names(records["name"]),
        )

    def transfers(self) -> Activities:
        records = self.records["transfers"]
        return Activities.of(
            **self.placed(records),
            **{name: cupti.memories(records[name], pageable_is=1) for name in ("source_memory", "target_memory")},
            **{name: cupti.ids(records[name]) for name in ("source_device", "target_device")},
            kind=np.where(records["is_memset"], ActivityKind.MEMSET, ActivityKind.COPY),
            bytes=records["bytes"],
            direction=cupti.directions(records["direction"]),
        )

    def host_functions(self) -> Activities:
        records = self.records["host_functions"]
        context = self.context_of(records)
        placed = self.placed(records) | {"context": context, "device": self.device_of(context)}
        return Activities.of(**placed, kind=ActivityKind.HOST_FUNCTION)

    def ranges(self) -> Ranges:
        edges = self.records["range_edges"]
        is_end = cupti.ids(edges["name"]) == NULL
        starts, ends = edges[~is_end], edges[is_end]
        # A range that was never closed lasts as long as anything is known of its process.
        offset = sum(self.spool.facts(Fact.CLOCK_OFFSET))
        last = max(int(self.records["calls"]["end"].max(initial=0)), int(edges["time"].max(initial=0)) + offset)
        is_operator = np.array([bool(_OPERATOR.search(text)) for text in self.spool.texts], bool)[starts["name"]]
        is_operator &= starts["maker"] == RangeMaker.PYTORCH
        return Ranges.of(
            start=starts["time"] + offset,
            end=take(ends["time"] + offset, find((ends["id"],), (starts["id"],)), last),
            process=self.process,
            thread=starts["thread"],
            kind=np.where(is_operator, RangeKind.OPERATOR, RangeKind.ANNOTATION),
            name=self.names(starts["name"]),
            domain=self.names(starts["domain"]),
            style=np.where(starts["maker"] == RangeMaker.START_END, RangeStyle.START_END, RangeStyle.PUSH_POP),
        )

    def marked(self, annotations: Sequence[Annotation]) -> Ranges:
        start, end, thread = np.array([annotation[1:] for annotation in annotations], np.int64).reshape(-1, 3).T
        offset = sum(self.spool.facts(Fact.CLOCK_OFFSET)[:1])
        names = self.draft.strings.indexes([annotation.name for annotation in annotations])
        return Ranges.of(
            start=start + offset,
            end=end + offset,
            process=self.process,
            thread=thread,
            kind=RangeKind.ANNOTATION,
            name=names,
        )

    def stalls(self) -> Stalls:
        records = self.records["stalls"]
        kind = cupti.stall_kinds(records["kind"])
        thread = cupti.ids(records["thread"])
        return Stalls.of(**_columns(records, "start", "end"), process=self.process, thread=thread, kind=kind)

    def streams(self) -> list[Streams]:
        contexts, streams = self.records["contexts"], self.records["streams"]
        legacy = {**_ids(contexts, "context"), "stream": cupti.ids(contexts["null_stream"]), "kind": StreamKind.LEGACY}
        created = {**_ids(streams, "context", "stream"), "kind": cupti.stream_kinds(streams["flag"])}
        return [Streams.of(**columns, process=self.process) for columns in (legacy, created)]

    def devices(self) -> Devices:
        records = self.records["devices"]
        return Devices.of(**_ids(records, *Devices.schema()) | {"name": self.names(records["name"])})

    def graph_edges(self) -> GraphEdges:
        """Instantiating a graph clones its nodes, and only the originals' dependencies are announced."""
        links = self.records["node_links"]
        clones, dependencies = links[links["is_clone"] == 1], links[links["is_clone"] == 0]
        before, after = dependencies["source"], dependencies["target"]
        cloned_into = clones["target"] >> 32
        for graph in dict.fromkeys(cloned_into.tolist()):
            copies = clones[cloned_into == graph]
            first, second = (take(copies["target"], find((copies["source"],), (ends,))) for ends in (before, after))
            both = (first != NULL) & (second != NULL)
            before, after = np.concatenate([before, first[both]]), np.concatenate([after, second[both]])
        ran = np.concatenate([self.records[name]["graph_node"] for name in ("kernels", "transfers", "host_functions")])
        edges = np.unique(np.stack([before, after], axis=1)[np.isin(after >> 32, np.unique(ran >> 32))], axis=0)
        return GraphEdges.of(before=edges[:, 0], after=edges[:, 1], process=self.process)
