"""The simulator for a machine with two GPUs, with peer copies, green contexts, conditional nodes and captures."""

import random
from typing import ClassVar

from simulator import Operation, Simulation
from written import BLOCKING, FREE, LEGACY

from gpuwhy.columns.types import NULL
from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory
from gpuwhy.trace.tables.streams import StreamKind

PRIMARY, FAR, GREEN = 1, 2, 3  # These are contexts. The second GPU's is FAR, and GREEN is part of the first's.
DEVICE_OF = {PRIMARY: 0, FAR: 1, GREEN: 0}
GREEN_STREAM, OTHER_GREEN_STREAM, FAR_LEGACY, FAR_BLOCKING, FAR_FREE = 30, 31, 47, 53, 60
CAPTURING, FORKED = 70, 71
NODE_STREAMS = {
    LEGACY: (PRIMARY, StreamKind.LEGACY),
    BLOCKING: (PRIMARY, StreamKind.BLOCKING),
    FREE: (PRIMARY, StreamKind.NON_BLOCKING),
    GREEN_STREAM: (GREEN, StreamKind.NON_BLOCKING),
    OTHER_GREEN_STREAM: (GREEN, StreamKind.NON_BLOCKING),
    FAR_LEGACY: (FAR, StreamKind.LEGACY),
    FAR_BLOCKING: (FAR, StreamKind.BLOCKING),
    FAR_FREE: (FAR, StreamKind.NON_BLOCKING),
}
NODE_STREAM_KINDS = {stream: kind for stream, (_, kind) in NODE_STREAMS.items()}
NODE_PLACES = {stream: (DEVICE_OF[context], context) for stream, (context, _) in NODE_STREAMS.items()}
REFUSED, INVALIDATED, UNJOINED = 900, 901, 904
PEER_BYTES_PER_US = 100_000
# In recordings on an H100, a body began 6 to 7 µs after what came before it in its launch, and 10 to 12 µs after the
# launch before. These are the microseconds beyond a stream's usual gap.
BODY_DELAY, LAUNCH_DELAY = 5.5, 4.0
_BODY_STREAMS = 100  # The driver runs the bodies of a graph in a stream of its own, here this plus the graph's id.
_CAPTURED_EVENT = 9


def _streams_of(context):
    """A primary context takes in its green one."""
    return {stream for stream, (own, _) in NODE_STREAMS.items() if context == own or (context, own) == (PRIMARY, GREEN)}


class NodeSimulation(Simulation):
    """With `like_nsys`, the trace says no more about graph launches and captures than one from Nsight Systems.

    CUDA's documentation orders a plain peer copy against all streams. With `frees_non_blocking`, it passes those over.
    """

    places: ClassVar = NODE_PLACES

    def __init__(self, program, seed=0, like_nsys=False, frees_non_blocking=False, **latencies):
        self.like_nsys, self.frees_non_blocking = like_nsys, frees_non_blocking
        self.barriers = []  # Each is an operation, the streams whose later work it holds, and the rule.
        self.last_of_graph = {}
        super().__init__([("make_contexts",), *program], NODE_STREAM_KINDS, seed, **latencies)

    def _ordered_before(self, stream):
        """The legacy stream orders only the streams of its own context."""
        if stream is None:
            return []
        ordered = {StreamKind.LEGACY, StreamKind.BLOCKING}
        found = [(barrier, rule) for barrier, held, rule in self.barriers if stream in held]
        for other in self.operations:
            if other.stream == stream:
                found.append((other, "stream"))
            elif self.places.get(other.stream) == self.places[stream]:
                found += [(other, "default_stream")] * ({self.kinds[stream], self.kinds[other.stream]} == ordered)
        return found

    def _all_before(self, streams, rule):
        return [(other, rule) for other in self.operations if other.stream in streams]

    def _queue(self, stream, earliest, also=(), resource=None, **traits):
        """Each GPU has its own engines, and a green context its own multiprocessors."""
        owner = resource and (self.places[stream] if resource == "multiprocessors" else self.places[stream][0])
        return super()._queue(stream, earliest, also, resource=resource and f"{resource} of {owner}", **traits)

    def make_contexts(self):
        self.written.green_context(GREEN)
        self._call("cudaGraphConditionalHandleCreate")

    def sync_stream(self, stream):
        earlier = self._ordered_before(stream)
        is_legacy = self.kinds[stream] == StreamKind.LEGACY
        awaited = [other for other, rule in earlier if rule == "stream" or (is_legacy and rule == "default_stream")]
        self._wait("cudaStreamSynchronize", awaited, stream=stream)

    def sync_device(self, context=PRIMARY):
        streams = _streams_of(context)
        copies = [copy for copy, _, rule in self.barriers if rule == "peer_copy" and context != GREEN]
        awaited = [other for other, _ in self._all_before(streams, "stream")] + copies
        self._wait("cudaDeviceSynchronize", awaited, device=DEVICE_OF[context], context=context)

    def peer_copy(self, stream, size, function="cudaMemcpyPeerAsync"):
        """Copy from this stream's GPU to the other. A plain call must be given its GPU's legacy stream."""
        held = set()
        if function == "cudaMemcpyPeer":
            held = {
                s for s, kind in self.kinds.items() if kind != StreamKind.NON_BLOCKING or not self.frees_non_blocking
            }
        correlation = self._call(function)
        length = self.latencies.smallest_copy + size / PEER_BYTES_PER_US
        traits = {"length": length, "resource": "engine to peers", "name": "copy"}
        copy = self._queue(stream, self.now + self.latencies.launch, self._all_before(held, "peer_copy"), **traits)
        self.barriers += [(copy, held, "peer_copy")] * bool(held)
        source = self.places[stream][0]
        ends = {"source_device": source, "target_device": 1 - source}
        memory = {"source_memory": Memory.DEVICE, "target_memory": Memory.DEVICE}
        self._write(copy, correlation, kind=ActivityKind.COPY, direction=Direction.PEER, bytes=size, **ends, **memory)

    def _context_call(self, action, context, event):
        function = f"cu{'Green' * (context == GREEN)}Ctx{action}Event"
        self._call(function, device=DEVICE_OF[context], context=context, event=event)

    def record_context(self, context, event):
        self.events[event] = self._queue(None, self.now, self._all_before(_streams_of(context), "stream"))
        self._context_call("Record", context, event)

    def wait_context(self, context, event):
        wait = self._queue(None, 0, [(self.events[event], "event")] if event in self.events else [])
        self.barriers.append((wait, _streams_of(context), "event"))
        self._context_call("Wait", context, event)

    def conditional_graph(self, stream, graph, turns, body, before=None, after=None):
        """Launch a graph whose body runs `turns` times. `before` and `after` are the lengths of nodes around it."""
        operands = {} if self.like_nsys else {"stream": stream, "graph": graph}
        correlation = self._call("cudaGraphLaunch", **operands)
        nodes = [(0, before)] * bool(before) + [(1, body)] * turns + [(2, after)] * bool(after)
        for place, (node, length) in enumerate(nodes):
            previous = [(self.last_of_graph[graph], "graph")] if graph in self.last_of_graph else []
            delay = BODY_DELAY * (node == 1) + LAUNCH_DELAY * (place == 0)
            name = f"graph{graph}.node{node}"
            work = self._queue(
                stream, self.now + self.latencies.launch, previous, length=length, name=name, delay=delay
            )
            self.last_of_graph[graph] = work
            self._write_node(work, correlation, graph, node)

    def _write_node(self, work: Operation, correlation, graph, node):
        work.correlation = correlation
        device, context = self.places[work.stream]
        columns = {"graph": graph, "graph_node": (graph << 32) + node, "device": device, "context": context}
        stated, stream = (NULL, _BODY_STREAMS + graph) if node == 1 else (correlation, work.stream)
        self._records.append(
            lambda: self.written.activity(stated, (work.start, work.end), work.name, stream, **columns)
        )

    def begin_capture(self, result=0):
        self._call("cudaStreamBeginCapture", result=result)

    def capture_branch(self):
        """Add a branch to an open capture. Nothing of it runs."""
        self._call("cudaEventRecord")
        self._call("cudaStreamWaitEvent", **({"stream": FORKED, "event": _CAPTURED_EVENT} if self.like_nsys else {}))
        for function in ("cudaLaunchKernel", "cudaMemcpyAsync", "cudaLaunchHostFunc"):
            self._call(function)

    def end_capture(self, result=0):
        self._call("cudaStreamEndCapture", result=result)


FEATURES = ("peers", "contexts", "graphs", "captures")


def random_node_program(seed, features=FEATURES, hardware=True, steps=60):
    """Each graph keeps its shape and its stream, and turns as often as its data happen to ask."""
    rng = random.Random(f"node {seed}")
    streams = rng.sample(list(NODE_STREAMS), rng.randint(3, len(NODE_STREAMS)))
    program = [("launch", stream, 10.0) for stream in (FREE, FAR_FREE)]

    def length():
        return rng.randrange(20_000, 400_000) / 1000

    shapes = {graph: [length(), rng.choice([None, length()]), rng.choice([None, length()])] for graph in (1, 2)}
    homes = {graph: rng.choice(streams) for graph in shapes}
    recorded, open_captures = [], 0
    for number in range(steps):
        stream, context, graph = rng.choice(streams), rng.choice(list(DEVICE_OF)), rng.choice(list(shapes))
        event, size = rng.randint(1, 3), rng.randrange(40, 300) * 100_000
        # A body can be passed over only where another node sets its condition.
        turns = rng.choice([0, 1, 1, 3, 6]) or int(not any(shapes[graph][1:]))
        awaited = recorded[-1] if recorded else event
        busy = next(step[1] for step in reversed(program) if step[0] == "launch")
        peers, contexts, graphs, captures = (feature in features for feature in FEATURES)
        contexts &= not open_captures  # Neither a context's events nor its syncs are allowed during a capture.
        weights = {
            ("launch", stream, length(), f"k{number}", hardware and rng.random() < 0.3): 12,
            ("host", length()): 3,
            ("record", busy, event): 3,
            ("wait_event", stream, awaited): 4,
            ("sync_event", awaited): 0.5 * bool(recorded),
            ("sync_stream", stream): 0.5,
            ("sync_device", context): 0.7 * (not open_captures),
            ("peer_copy", stream, size): 2 * peers * hardware,
            ("peer_copy", rng.choice([LEGACY, FAR_LEGACY]), size, "cudaMemcpyPeer"): 1.5 * peers,
            ("record_context", context, event): 2 * contexts,
            ("wait_context", context, awaited): 2 * contexts,
            ("conditional_graph", homes[graph], graph, turns, *shapes[graph]): 4 * graphs,
            ("begin_capture",): captures,
            ("begin_capture", REFUSED): 0.5 * captures,
            ("capture_branch",): 4 * bool(open_captures),
            ("end_capture", rng.choice([0, INVALIDATED, UNJOINED])): 3 * bool(open_captures),
        }
        (step,) = rng.choices(list(weights), list(weights.values()))
        program.append(step)
        recorded += [event] * (step[0] in ("record", "record_context"))
        open_captures += (step == ("begin_capture",)) - (step[0] == "end_capture")
    return [*program, *[("end_capture",)] * open_captures, ("sync_device", FAR), ("sync_device", PRIMARY)]
