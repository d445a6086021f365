"""CUDA's ordering rules, simulated naively and with none of gpuwhy's code: everything checks everything before it.

A program is a list of steps, each a name and its arguments. Times are microseconds.
"""

import random
from dataclasses import dataclass, field

from written import FREE, LEGACY, RESIDENT_BLOCKS, STREAM_KINDS, Written

from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory
from gpuwhy.trace.tables.streams import StreamKind

CALL, LAUNCH_LATENCY, GAP, RETURN, FREEING = 4.4, 2.0, 1.1, 3.0, 40.0
LINK_BYTES_PER_US = {Memory.PINNED: 50_000, Memory.PAGEABLE: 8_000}
_SPECIFICITY = ["stream", "default_stream", "event"]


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

    def ready(self):
        gap = 0 if self.length is None else GAP
        return max([self.earliest, *(other.end + gap for other, _ in self.after)])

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
    def __init__(self, program, stream_kinds=STREAM_KINDS):
        self.kinds, self.written = stream_kinds, Written(stream_kinds)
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

        def start_of(operation):
            holder = self.in_use.get(operation.resource)
            return max(operation.ready(), holder.end + GAP if holder else 0)

        while any(operation.end is None for operation in awaited):
            free = (o for o in self.operations if o.end is None and all(p.end is not None for p, _ in o.after))
            operation = min(free, key=start_of)
            operation.start = start_of(operation)
            operation.end = operation.start + (operation.length or 0)
            if operation.start > operation.ready():
                operation.blocker = self.in_use[operation.resource]
            if operation.resource:
                self.in_use[operation.resource] = operation

    def _call(self, function, length=CALL, **operands):
        span = (self.now, self.now + length)
        self.now += length
        return self.written.call(function, span, **operands)

    def _wait(self, function, awaited, afterwards=RETURN, **operands):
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
        operation = self._queue(stream, self.now + LAUNCH_LATENCY, length=length, resource=resource, name=name)
        grid = {f"{part}_{axis}": 1 for part in ("grid", "block") for axis in "xyz"} | {"grid_x": 4 * RESIDENT_BLOCKS}
        self._write(operation, correlation, name=name, **(grid if fills_device else {}))

    def host_function(self, stream, length):
        correlation = self._call("cudaLaunchHostFunc")
        operation = self._queue(stream, self.now + LAUNCH_LATENCY, length=length, name="host function")
        self._write(operation, correlation, kind=ActivityKind.HOST_FUNCTION)

    def copy(self, stream, direction, size, memory=Memory.PINNED, function="cudaMemcpyAsync"):
        traits = {"length": 2 + size / LINK_BYTES_PER_US[memory], "resource": f"engine {direction}", "name": "copy"}
        if function == "cudaMemcpy" or memory == Memory.PAGEABLE:
            operation = self._queue(stream, self.now + LAUNCH_LATENCY, **traits)
            correlation = self._wait(function, [operation])
            del self.waits[correlation]
        else:
            correlation = self._call(function)
            operation = self._queue(stream, self.now + LAUNCH_LATENCY, **traits)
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
        self._call("cudaMalloc", FREEING)

    def free(self):
        self._wait("cudaFree", list(self.operations), FREEING)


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
