"""The tables of a trace. Column and label names are part of the saved format: add, never rename."""

from dataclasses import dataclass
from enum import IntEnum

from gpuwhy.columns.arrays import Array
from gpuwhy.columns.table import Table, label, number, text, time


class ActivityKind(IntEnum):
    KERNEL = 0
    COPY = 1
    MEMSET = 2
    HOST_FUNCTION = 3
    GRAPH = 4  # a whole graph launch, where its nodes were not traced


class Direction(IntEnum):
    UPLOAD = 0
    DOWNLOAD = 1
    WITHIN_DEVICE = 2
    WITHIN_HOST = 3
    PEER = 4
    MANAGED_UPLOAD = 5
    MANAGED_DOWNLOAD = 6
    MANAGED_PEER = 7


class Memory(IntEnum):
    PAGEABLE = 0
    PINNED = 1
    DEVICE = 2
    ARRAY = 3
    MANAGED = 4
    DEVICE_STATIC = 5
    MANAGED_STATIC = 6


class StreamKind(IntEnum):
    BLOCKING = 0
    NON_BLOCKING = 1
    LEGACY = 2


class RangeKind(IntEnum):
    ANNOTATION = 0
    OPERATOR = 1
    PYTHON_FRAME = 2


class RangeStyle(IntEnum):
    PUSH_POP = 0
    START_END = 1


class TotalKind(IntEnum):
    KERNEL = 0
    COPY = 1
    MEMSET = 2
    CALL = 3


class StallKind(IntEnum):
    TRACING = 0
    CONTEXT_CREATION = 1
    MODULE_LOADING = 2
    FUNCTION_LOADING = 3
    COMPILATION = 4
    QUEUE_FULL = 5


@dataclass(frozen=True, eq=False)
class Timed(Table):
    start: Array = time("Start, from the start of the trace")
    end: Array = time("End, from the start of the trace")
    process: Array = number("int32", "Process id")

    @property
    def duration(self) -> Array:
        duration: Array = self.end - self.start
        return duration


@dataclass(frozen=True, eq=False)
class Calls(Timed):
    """Runtime and driver API calls, by start."""

    thread: Array = number("int64", "Thread id")
    name: Array = text("Function name, without the CUDA version that tracers append")
    symbol: Array = text("The same with that version, in Nsight Systems' exports")
    correlation: Array = number("int64", "Joins a call to its activities, within a process")
    result: Array = number("int32", "Return code")
    device: Array = number("int16", "Device that it acts on")
    context: Array = number("int32", "Context that it acts on")
    stream: Array = number("int32", "Stream that it acts on")
    event: Array = number("int64", "Event that it records, queries or waits for")
    source: Array = text("The user's file, line and function, where the recorder took a stack")
    unfinished: Array = number("int8", "1 if it had not returned when the recording ended")


@dataclass(frozen=True, eq=False)
class Activities(Timed):
    """Work that ran in a stream, by start."""

    kind: Array = label(ActivityKind, "What ran")
    name: Array = text("Demangled kernel name, or a description of other work")
    mangled: Array = text("Kernel name as in the binary")
    correlation: Array = number("int64", "That of the call that launched it")
    device: Array = number("int16", "Device id")
    context: Array = number("int32", "Context id")
    stream: Array = number("int32", "Stream id, unique within a context")
    graph: Array = number("int32", "Executable graph that it belongs to")
    graph_node: Array = number("int64", "Its node in that graph")
    bytes: Array = number("int64", "Size of a copy or memset", "bytes")
    direction: Array = label(Direction, "Direction of a copy")
    source_memory: Array = label(Memory, "What a copy reads")
    target_memory: Array = label(Memory, "What a copy or memset writes")
    source_device: Array = number("int16", "Device that a peer copy reads")
    target_device: Array = number("int16", "Device that a peer copy writes")
    grid_x: Array = number("int32", "Grid width", "blocks")
    grid_y: Array = number("int32", "Grid height", "blocks")
    grid_z: Array = number("int32", "Grid depth", "blocks")
    block_x: Array = number("int16", "Block width", "threads")
    block_y: Array = number("int16", "Block height", "threads")
    block_z: Array = number("int16", "Block depth", "threads")
    registers: Array = number("int16", "Registers per thread")
    static_shared: Array = number("int32", "Static shared memory per block", "bytes")
    dynamic_shared: Array = number("int32", "Dynamic shared memory per block", "bytes")
    unfinished: Array = number("int8", "1 if it had not ended when the recording did; its start is then an estimate")
    collective: Array = text("The operation of an NCCL kernel, as PyTorch names it")
    communicator: Array = text("Its process group")
    sequence: Array = number("int64", "Its number in that group")


@dataclass(frozen=True, eq=False)
class Ranges(Timed):
    """Named spans of host time, by start."""

    thread: Array = number("int64", "Thread that opened it")
    kind: Array = label(RangeKind, "An NVTX range or PyTorch annotation, a PyTorch operator, or a Python call")
    name: Array = text("Its text")
    domain: Array = text("NVTX domain")
    style: Array = label(RangeStyle, "Which NVTX functions made it")


@dataclass(frozen=True, eq=False)
class Stalls(Timed):
    """Time that the driver or the tracer spent for itself, by start. One with no length marks the call around it."""

    thread: Array = number("int64", "Thread that was held up")
    kind: Array = label(StallKind, "What it was doing")
    correlation: Array = number("int64", "That of the call that was held up")


@dataclass(frozen=True, eq=False)
class Streams(Table):
    """Streams whose flags are known."""

    process: Array = number("int32", "Process id")
    context: Array = number("int32", "Context id")
    stream: Array = number("int32", "Stream id")
    kind: Array = label(StreamKind, "How it orders against the legacy default stream")


@dataclass(frozen=True, eq=False)
class Devices(Table):
    """The GPUs."""

    device: Array = number("int16", "Device id")
    name: Array = text("Model")
    multiprocessors: Array = number("int32", "Number of multiprocessors")
    copy_engines: Array = number("int32", "Number of copy engines")
    max_warps: Array = number("int32", "Resident warps per multiprocessor")
    max_blocks: Array = number("int32", "Resident blocks per multiprocessor")
    max_registers: Array = number("int32", "Registers per multiprocessor")
    max_shared: Array = number("int32", "Shared memory per multiprocessor", "bytes")
    compute_capability: Array = number("int16", "As in sm_90")


@dataclass(frozen=True, eq=False)
class GraphEdges(Table):
    """Dependencies between the nodes of executable CUDA graphs."""

    process: Array = number("int32", "Process id")
    before: Array = number("int64", "Node that runs first")
    after: Array = number("int64", "Node that waits for it")


@dataclass(frozen=True, eq=False)
class Threads(Table):
    """Threads whose names are known."""

    process: Array = number("int32", "Process id")
    thread: Array = number("int64", "Thread id")
    name: Array = text("Its name")
    priority: Array = number("int32", "Scheduling priority")


@dataclass(frozen=True, eq=False)
class Processes(Table):
    """Processes whose place in a job is known."""

    process: Array = number("int32", "Process id")
    rank: Array = number("int32", "Its rank")
    world_size: Array = number("int32", "Number of ranks in the job")


@dataclass(frozen=True, eq=False)
class Totals(Table):
    """The rows of a summary log, which has no timeline."""

    run: Array = number("int32", "Which of the log's runs, from 1")
    kind: Array = label(TotalKind, "What the row counts")
    name: Array = text("Function, kernel or kind of copy")
    count: Array = number("int64", "Number of calls or runs")
    total: Array = time("Their time together")
    shortest: Array = time("The shortest")
    longest: Array = time("The longest")


@dataclass(frozen=True, eq=False)
class KernelCopies(Table):
    """The asynchronous copies in the code of the kernels that ran, from `run --kernels`. A name can have variants."""

    mangled: Array = text("Kernel name as in the binary")
    arch: Array = text("As in sm_90")
    cp_async: Array = number("int32", "Number of cp.async instructions")
    bulk: Array = number("int32", "Number of bulk copy instructions")
    tma: Array = number("int32", "Number of tensor copy instructions")
    reason: Array = text("Why there are none, or why that is unknown")


TABLES: dict[str, type[Table]] = {
    "calls": Calls,
    "activities": Activities,
    "ranges": Ranges,
    "stalls": Stalls,
    "streams": Streams,
    "devices": Devices,
    "graph_edges": GraphEdges,
    "threads": Threads,
    "processes": Processes,
    "totals": Totals,
    "kernel_copies": KernelCopies,
}
