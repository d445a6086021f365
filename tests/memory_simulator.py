"""The simulator with CUDA's other memory calls: pools, virtual memory, batches, memsets, and a call that nobody knows.

They behave as they did on an H100. Times are microseconds.
"""

import random

from simulator import LINK_BYTES_PER_US, Simulation, random_program
from written import FREE, LEGACY, STREAM_KINDS

from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory

_REUSE = 1.5


class MemorySimulation(Simulation):
    """The pool gives back what was freed at the sync that sees the free complete, unless it `keeps` it."""

    def __init__(self, program, seed=0, keeps=False, **latencies):
        rng = random.Random(f"memory {seed}")
        self.mapping, self.unmapping, self.staging = (round(rng.uniform(60, 400), 3) for _ in range(3))
        self.keeps, self.spare = keeps, []  # Each spare buffer is given by the work that may still use it.
        self.releases, self.mappings = [], []  # These are correlation ids.
        super().__init__(program, STREAM_KINDS, seed, **latencies)

    def _wait(self, function, awaited, afterwards=None, **operands):
        is_sync = function.endswith("Synchronize")
        in_use = [users for users in self.spare if self.keeps or not is_sync or not set(users) <= set(awaited)]
        if len(in_use) == len(self.spare):
            return super()._wait(function, awaited, afterwards, **operands)
        self.spare = in_use
        self.releases.append(super()._wait(function, awaited, self.latencies.returning + self.unmapping, **operands))
        return self.releases[-1]

    def pool_allocate(self, stream):
        if self.spare:
            self.spare.pop()
            self._call("cudaMallocAsync", _REUSE, stream=stream)
        else:
            self.mappings.append(self._call("cudaMallocAsync", _REUSE + self.mapping, stream=stream))

    def pool_free(self, stream):
        self.spare.append([operation for operation in self.operations if operation.stream == stream])
        self._call("cudaFreeAsync", _REUSE, stream=stream)

    def map(self):
        for function, share in (("cuMemCreate", 0.2), ("cuMemMap", 0.05), ("cuMemSetAccess", 0.75)):
            self._call(function, round(share * self.mapping, 3))

    def unmap(self):
        for function in ("cuMemUnmap", "cuMemRelease"):
            self._call(function, round(self.unmapping / 2, 3))

    def unknown_wait(self):
        self._wait("cuFunctionOfTheFuture", list(self.operations))

    def memset(self, memory):
        length = 30.0
        if memory == Memory.PINNED:
            operation = self._queue(LEGACY, self.now + self.latencies.copy_start, length=length, blocks_its_call=True)
            correlation = self._wait("cudaMemset", [operation])
            self.waits[correlation] = (self.waits[correlation][0], [other for other, _ in operation.after])
        else:
            correlation = self._call("cudaMemset")
            operation = self._queue(LEGACY, self.now + self.latencies.launch, length=length)
        self._write(operation, correlation, kind=ActivityKind.MEMSET, bytes=1 << 20, target_memory=memory)

    def batch(self, stream, parts, size, memory):
        """Upload several buffers. If they are pageable, each is staged first, and the call returns after the first."""
        length = self.latencies.smallest_copy + size / LINK_BYTES_PER_US[memory]
        traits = {"length": length, "resource": f"engine {Direction.UPLOAD}", "name": "copy"}
        if memory == Memory.PAGEABLE:
            copies = [self._queue(stream, self.now, delay=self.staging, **traits) for _ in range(parts)]
            correlation = self._wait("cudaMemcpyBatchAsync", copies[:1])
            del self.waits[correlation]
        else:
            correlation = self._call("cudaMemcpyBatchAsync")
            copies = [self._queue(stream, self.now + self.latencies.launch, **traits) for _ in range(parts)]
        columns = {
            "direction": Direction.UPLOAD,
            "bytes": size,
            "source_memory": memory,
            "target_memory": Memory.DEVICE,
        }
        for copy in copies:
            self._write(copy, correlation, kind=ActivityKind.COPY, **columns)


def program_with_memory_calls(seed):
    """Sprinkle a random program with the calls that may or may not wait."""
    rng = random.Random(f"memory calls {seed}")
    extras = [("memset", Memory.PINNED), ("memset", Memory.DEVICE), ("map",), ("unmap",), ("unknown_wait",)]
    program = []
    for step in random_program(seed, hardware=False):
        program += [step, rng.choice(extras)] if step[0] == "launch" and rng.random() < 0.4 else [step]
    return program


def random_loop(seed, before, after):
    """Return a warm-up step and a range of steps, each of which has some kernels, a sync and host work of its own.

    `before` and `after` are what a step does before and after its kernels. The step's sync is `after`'s to make.
    """
    rng = random.Random(f"loop {seed}")
    kernels = [("launch", FREE, rng.randrange(100, 900)) for _ in range(rng.randint(1, 3))]
    step = [("host", rng.randrange(0, 15)), *before, *kernels, *after]
    # A first sync that has nothing to do with memory shows what one takes on this machine.
    setting_up = [("launch", FREE, 100), ("launch", FREE, 100), ("sync_stream", FREE)]
    return [*setting_up, *step, ("begin",), *step * rng.randint(4, 12), ("sync_device",), ("end",)]
