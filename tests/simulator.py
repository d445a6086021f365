"""CUDA's ordering rules, simulated naively and with none of gpuwhy's code: everything checks everything before it.

A program is a list of steps, each a name and its arguments. Times are microseconds. This has one GPU and its
streams. `node_simulator.py` adds the rest of CUDA.
"""

import random
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from written import FREE, LEGACY, RESIDENT_BLOCKS, STREAM_KINDS, Written

from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory
from gpuwhy.trace.tables.streams import StreamKind

LINK_BYTES_PER_US = {Memory.PINNED: 50_000, Memory.PAGEABLE: 8_000}
_SPECIFICITY = ["stream", "graph", "default_stream", "peer_copy", "event"]


class Latencies(NamedTuple):
    """These are the times that a simulated machine takes for CUDA's own steps."""

    call: float  # An asynchronous call lasts this long.
    launch: float  # Its work can start this long after it returns, or before if this is negative.
    gap: float  # Queued work starts this long after what it waits for.
    returning: float  # A blocked call returns this long after what it waits for.
    allocation: float  # cudaMalloc takes this long, and cudaFree this long after its wait.
    copy_start: float  # The copy of a blocking call can start this long after the call does.
    smallest_copy: float  # Every copy takes this long beyond its bytes.


# Each range spans the medians of single recordings, among some 80 that Nsight Systems, nvprof, PyTorch's profiler and
# gpuwhy made. Most are from H100s and H200s, and the others from V100s, A100s and GeForce cards. Outlying recordings
# are left out, in which the median for a call was under 2 µs or 18 µs and more, for a launch over 6 µs, for a gap
# under 0.2 µs or over 6 µs, for a return over 38 µs, for an allocation over 750 µs, or for a small copy 5 µs and more.
# The range of `copy_start` rests on only three recordings of small copies on H100s.
LATENCY_RANGES = Latencies(
    call=(3.7, 15.3),
    launch=(-1.7, 5.2),
    gap=(0.7, 3.0),
    returning=(1.1, 28.2),
    allocation=(5.2, 401.0),
    copy_start=(1.8, 24.5),
    smallest_copy=(0.8, 3.0),
)


def drawn_latencies(seed):
    """Draw each latency from its range, in whole nanoseconds, and independently of the same seed's program."""
    rng = random.Random(f"latencies {seed}")
    return Latencies(*(round(rng.uniform(*bounds), 3) for bounds in LATENCY_RANGES))


@dataclass(eq=False)
class Operation:
    stream: int
    earliest: float
    length: float | None = None  # None for an event's record or wait
    resource: str | None = None
    after: list = field(default_factory=list)  # pairs of an operation and the rule
    name: str = ""
    start: float | None = None
    end: float | None = None
    blocker: "Operation | None" = None
    correlation: int = 0
    blocks_its_call: bool = False
    delay: float = 0  # It starts this much later than a plain launch would.

    def ready(self, gap):
        """Return when it could start if the hardware were free. An event's record or wait needs no gap."""
        gap = 0 if self.length is None else gap
        return max([self.earliest, *(other.end + gap for other, _ in self.after)]) + self.delay

    def routes(self):
        """The real work that it waits for, through any markers, and the most specific rule on each way there."""
        found = set()
        for other, rule in self.after:
            if other.length is not None:
                found.add((other, rule))
            else:
                found |= {(work, max(rule, inner, key=_SPECIFICITY.index)) for work, inner in other.cached_routes}
        self.cached_routes = found
        return found


class Simulation:
    """This is one run of a program, on a machine whose latencies the seed chooses.

    A test that works out an exact figure names the latencies that the figure rests on, as in `call=5.0`.
    """

    places: ClassVar = {}  # These are the device and the context of each stream that is not in the first GPU's.

    def __init__(self, program, stream_kinds=STREAM_KINDS, seed=0, **latencies):
        self.latencies = drawn_latencies(seed)._replace(**latencies)
        self.kinds, self.written = stream_kinds, Written(stream_kinds, places=self.places)
        self.now, self.operations, self.events, self.in_use = 10.0, [], {}, {}
        self.waits = {}  # by correlation id: the call's start and the operations that it waited for
        self._records = []
        for name, *arguments in program:
            getattr(self, name)(*arguments)
        self._run_until(self.operations)
        for write in self._records:
            write()
        self.trace = self.written.trace()

    def _ordered_before(self, stream):
        kind = self.kinds[stream]
        return [
            (other, "stream" if other.stream == stream else "default_stream")
            for other in self.operations
            if other.stream == stream or {kind, self.kinds[other.stream]} == {StreamKind.LEGACY, StreamKind.BLOCKING}
        ]

    def _queue(self, stream, earliest, also=(), **traits):
        operation = Operation(stream, earliest, after=self._ordered_before(stream) + list(also), **traits)
        operation.routes()
        self.operations.append(operation)
        return operation

    def _run_until(self, awaited):
        """Starts one operation at a time, the one that can start first."""
        gap = self.latencies.gap

        def start_of(operation):
            holder = self.in_use.get(operation.resource)
            return max(operation.ready(gap), holder.end + gap if holder else 0)

        while any(operation.end is None for operation in awaited):
            free = (o for o in self.operations if o.end is None and all(p.end is not None for p, _ in o.after))
            operation = min(free, key=start_of)
            operation.start = start_of(operation)
            operation.end = operation.start + (operation.length or 0)
            if operation.start > operation.ready(gap):
                operation.blocker = self.in_use[operation.resource]
            if operation.resource:
                self.in_use[operation.resource] = operation

    def _call(self, function, length=None, **operands):
        length = self.latencies.call if length is None else length
        span = (self.now, self.now + length)
        self.now += length
        return self.written.call(function, span, **operands)

    def _wait(self, function, awaited, afterwards=None, **operands):
        afterwards = self.latencies.returning if afterwards is None else afterwards
        self._run_until(awaited)
        start, done = self.now, max([self.now, *(operation.end for operation in awaited)])
        correlation = self._call(function, done + afterwards - start, **operands)
        self.waits[correlation] = (start, awaited)
        return correlation

    def _write(self, operation, correlation, **columns):
        operation.correlation = correlation
        self._records.append(
            lambda: self.written.activity(
                correlation, (operation.start, operation.end), stream=operation.stream, **columns
            )
        )

    def host(self, length):
        self.now += length

    def begin(self):
        self.began = self.now

    def end(self, name="work"):
        self.written.range(name, (self.began, self.now))

    def launch(self, stream, length, name="kernel", fills_device=False):
        correlation = self._call("cudaLaunchKernel")
        resource = "multiprocessors" if fills_device else None
        operation = self._queue(stream, self.now + self.latencies.launch, length=length, resource=resource, name=name)
        grid = {f"{part}_{axis}": 1 for part in ("grid", "block") for axis in "xyz"} | {"grid_x": 4 * RESIDENT_BLOCKS}
        self._write(operation, correlation, name=name, **(grid if fills_device else {}))

    def host_function(self, stream, length):
        correlation = self._call("cudaLaunchHostFunc")
        operation = self._queue(stream, self.now + self.latencies.launch, length=length, name="host function")
        self._write(operation, correlation, kind=ActivityKind.HOST_FUNCTION)

    def copy(self, stream, direction, size, memory=Memory.PINNED, function="cudaMemcpyAsync"):
        length = self.latencies.smallest_copy + size / LINK_BYTES_PER_US[memory]
        traits = {"length": length, "resource": f"engine {direction}", "name": "copy"}
        if function == "cudaMemcpy" or memory == Memory.PAGEABLE:
            operation = self._queue(stream, self.now + self.latencies.copy_start, blocks_its_call=True, **traits)
            correlation = self._wait(function, [operation])
            del self.waits[correlation]
        else:
            correlation = self._call(function)
            operation = self._queue(stream, self.now + self.latencies.launch, **traits)
        ends = (memory, Memory.DEVICE) if direction == Direction.UPLOAD else (Memory.DEVICE, memory)
        columns = {"direction": direction, "bytes": size, "source_memory": ends[0], "target_memory": ends[1]}
        self._write(operation, correlation, kind=ActivityKind.COPY, **columns)

    def record(self, stream, event):
        self.events[event] = self._queue(stream, self.now)
        self._call("cudaEventRecord", stream=stream, event=event)

    def wait_event(self, stream, event):
        self._queue(stream, 0, also=[(self.events[event], "event")] if event in self.events else [])
        self._call("cudaStreamWaitEvent", stream=stream, event=event)

    def sync_event(self, event):
        self._wait("cudaEventSynchronize", [self.events[event]], event=event)

    def sync_stream(self, stream):
        earlier = self._ordered_before(stream)
        awaited = [other for other, rule in earlier if rule == "stream" or self.kinds[stream] == StreamKind.LEGACY]
        self._wait("cudaStreamSynchronize", awaited, stream=stream)

    def sync_device(self):
        self._wait("cudaDeviceSynchronize", list(self.operations))

    def allocate(self):
        self._call("cudaMalloc", self.latencies.allocation)

    def free(self):
        self._wait("cudaFree", list(self.operations), self.latencies.allocation)


def random_program(seed, hardware=True, steps=50):
    """Lengths are far apart compared with the latencies, so that most waits have one clear cause."""
    rng, program, recorded = random.Random(seed), [("launch", FREE, 10.0)], []
    streams = rng.sample(list(STREAM_KINDS), rng.randint(2, len(STREAM_KINDS)))
    for number in range(steps):
        stream, length, event = rng.choice(streams), rng.randrange(20_000, 400_000) / 1000, rng.randint(1, 3)
        direction, size = rng.choice([Direction.UPLOAD, Direction.DOWNLOAD]), rng.randrange(40, 300) * 50_000
        busy = next(step[1] for step in reversed(program) if step[0] == "launch")
        weights = {
            ("launch", stream, length, f"k{number}", hardware and rng.random() < 0.4): 12,
            ("copy", stream, direction, size): 4 * hardware,
            ("copy", LEGACY, Direction.DOWNLOAD, size, Memory.PINNED, "cudaMemcpy"): hardware,
            ("host_function", stream, length): 1,
            ("host", length): 3,
            ("record", busy, event): 4,
            ("wait_event", stream, recorded[-1] if recorded and rng.random() < 0.7 else event): 6,
            ("sync_event", rng.choice(recorded or [0])): bool(recorded),
            ("sync_stream", stream): 1,
            ("sync_device",): 0.4,
            ("free",): 0.4,
        }
        program += rng.choices(list(weights), list(weights.values()))
        recorded += [event] * (program[-1][0] == "record")
    return [*program, ("launch", FREE, 10.0), ("sync_device",)]
