"""Seeded programs of loops within loops, whose steps are known. None of gpuwhy's code is used. Times are microseconds.

A `Process` runs one stream on one GPU, with the simulator's latencies. It takes time linear in its launches.
"""

import random
import string
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from simulator import LINK_BYTES_PER_US, drawn_latencies
from written import FREE, Written

from gpuwhy.trace.tables.activities import Activities, ActivityKind, Direction, Memory
from gpuwhy.trace.tables.calls import Calls
from gpuwhy.trace.tables.ranges import RangeKind, Ranges

MAIN_THREAD, AUTOGRAD_THREAD = 1, 2


@dataclass
class Planted:
    """These are a simulated process's records, and the time and the kind of each step that it ran."""

    rows: dict = field(default_factory=lambda: defaultdict(list))
    step_times: list = field(default_factory=list)
    kinds: list = field(default_factory=list)

    def mean_of_last(self, count):
        return 1000 * float(np.mean(self.step_times[-count:]))


class Process:
    def __init__(self, seed):
        self.rng, self.latencies = random.Random(f"loops {seed}"), drawn_latencies(seed)
        self.planted = Planted()
        self.now, self.gpu_done, self.thread = 10.0, 0.0, MAIN_THREAD
        self._step_began = self._last_step_done = 0.0

    def name(self, prefix=""):
        return prefix + "".join(self.rng.choices(string.ascii_lowercase, k=6))

    def host(self, length):
        self.now += length

    def call(self, function, length):
        self.now += self.rng.uniform(0.2, 1)
        calls = self.planted.rows[Calls]
        calls.append({"start": self.now, "end": self.now + length, "name": function, "thread": self.thread})
        calls[-1] |= {"correlation": len(calls), "stream": FREE}
        self.now += length

    def _run(self, earliest, length, **columns):
        start = max(earliest, self.gpu_done + self.latencies.gap)
        self.gpu_done = start + length
        correlation = len(self.planted.rows[Calls])
        row = {"start": start, "end": self.gpu_done, "correlation": correlation, "stream": FREE}
        self.planted.rows[Activities].append(row | columns)

    def launch(self, name, length):
        self.call("cudaLaunchKernel", self.latencies.call)
        self._run(self.now + self.latencies.launch, length * self.rng.uniform(0.98, 1.02), name=name)

    def copy(self, direction, size):
        self.call("cudaMemcpyAsync", self.latencies.call)
        ends = (Memory.PINNED, Memory.DEVICE) if direction == Direction.UPLOAD else (Memory.DEVICE, Memory.PINNED)
        traits = {"direction": direction, "bytes": size, "source_memory": ends[0], "target_memory": ends[1]}
        length = self.latencies.smallest_copy + size / LINK_BYTES_PER_US[Memory.PINNED]
        self._run(self.now + self.latencies.launch, length, kind=ActivityKind.COPY, **traits)

    def sync(self):
        self.call("cudaStreamSynchronize", max(self.gpu_done - self.now, 0) + self.latencies.returning)

    def read_back(self):
        self.copy(Direction.DOWNLOAD, 4)
        self.sync()

    def set_up(self):
        for _ in range(self.rng.randrange(30)):
            self.copy(Direction.UPLOAD, 1 << 20)
        for _ in range(self.rng.randrange(12)):
            self.launch(self.name("fill_"), 5)
        self.sync()
        self.host(self.rng.uniform(0, 50_000))
        self._step_began = self._last_step_done = self.now

    def end_step(self, kind="usual", annotation=None):
        """A step is over when both the host and the GPU are done with it."""
        done = max(self.now, self.gpu_done)
        self.planted.step_times.append(done - self._last_step_done)
        self.planted.kinds.append(kind)
        if annotation:
            row = {"start": self._step_began, "end": self.now, "name": annotation, "thread": MAIN_THREAD}
            self.planted.rows[Ranges].append(row | {"kind": RangeKind.ANNOTATION})
        self._step_began, self._last_step_done = self.now, done

    def finish(self):
        self.sync()
        self.host(self.rng.uniform(0, 20_000))
        self.copy(Direction.DOWNLOAD, 1 << 22)
        self.sync()
        return self.planted


class Model:
    """A model has layers of the same kernels. A product's kernel follows the shape, and for some needs a second one."""

    def __init__(self, process, attention=False):
        rng = process.rng
        self.process, self.layers = process, rng.randint(3, 8)
        others = [process.name() for _ in range(rng.randint(3, 5))]
        self.layer = ["gemm", *rng.choices(["gemm", *others], k=rng.randint(3, 7)), others[0]]
        self.layer += ["flash_attention"] * attention
        self.before = [process.name("embed_") for _ in range(rng.randint(1, 3))]
        self.after = [*rng.sample(others, 1), *(process.name("head_") for _ in range(rng.randint(2, 4)))]
        self.length = rng.uniform(30, 80)

    def _launch(self, kernel, shape, suffix=""):
        if kernel != "gemm":
            self.process.launch(kernel + suffix, self.length)
            return
        self.process.launch(f"gemm{suffix}_{64 * shape}x128", self.length * shape)

    def forward(self, shape=2):
        for kernel in [*self.before, *self.layer * self.layers, *self.after]:
            self._launch(kernel, shape)
        if shape == 1:
            self.process.launch("split_k_reduce", 2)

    def backward(self, shape, thread):
        self.process.thread = thread
        for kernel in self.layer[::-1] * self.layers:
            self._launch(kernel, shape, "_backward")
        self.process.thread = MAIN_THREAD


def training(seed, *, loading=None, reads_loss=None, logs=True, annotation=None, slow_step=None, validates=False):
    """Simulate epochs of steps with shapes that vary, logging now and then, and a first step that is cold."""
    process = Process(seed)
    rng, model = process.rng, Model(process)
    loading = rng.choice([0, 300, 5000]) if loading is None else loading
    reads_loss = rng.random() < 0.5 if reads_loss is None else reads_loss
    shapes = rng.choice([[2], [2, 3], [1, 2, 3]])
    thread = rng.choice([MAIN_THREAD, AUTOGRAD_THREAD])
    logs_every = rng.choice([5, 10, 1000])
    epochs, steps = rng.choice([(1, rng.randint(20, 40)), (3, rng.randint(17, 24))])
    process.set_up()
    for number in range(1, epochs * steps + 1):
        shape = rng.choice(shapes)
        process.host(loading + 300_000 * (number in (1, slow_step)))
        process.copy(Direction.UPLOAD, 1 << 16)
        model.forward(shape)
        model.backward(shape, thread)
        process.launch("optimizer", 40)
        if reads_loss or (logs and number % logs_every == 0):
            process.read_back()
        process.end_step("training", annotation and annotation.format(number))
        for _ in range(4 * (validates and number % 16 == 0 and number < epochs * steps - 2)):
            process.host(loading)
            process.copy(Direction.UPLOAD, 1 << 16)
            model.forward(2)
            process.end_step("validation")
    return process.finish()


def generation(seed):
    """Simulate requests, each of a prefill and of a decode for each further token, with the layers within those."""
    process = Process(seed)
    rng, model = process.rng, Model(process, attention=True)
    tokens = rng.choice([[24], range(17, 33)])
    process.set_up()
    for _ in range(rng.randint(4, 6)):
        process.copy(Direction.UPLOAD, 1 << 10)
        for kernel in ("arange", "mask", "positions"):
            process.launch(kernel, 3)
        for token in range(rng.choice(tokens)):
            model.forward(2 if token else 9)
            process.read_back()
            process.end_step("decode" if token else "prefill")
    return process.finish()


def solver(seed):
    """Simulate time steps, each of which assembles a system and iterates for as long as that needs."""
    process = Process(seed)
    rng = process.rng
    iteration = ["spmv", "dot", "axpy", "axpy", "dot", "scale"]
    assembly = [process.name() for _ in range(rng.randint(3, 6))]
    process.set_up()
    for _ in range(rng.randint(15, 25)):
        for kernel in [*assembly, *iteration * rng.randint(8, 14), "advance"]:
            process.launch(kernel, 40)
        process.end_step()
    return process.finish()


def stencil(seed):
    """Simulate steps in which every kernel runs several times, with a snapshot every hundred."""
    process = Process(seed)
    rng = process.rng
    step = ["roll", "roll", "add", "add", "add", "multiply", "multiply"]
    rng.shuffle(step)
    process.set_up()
    for number in range(1, 100 * rng.randint(3, 5) + 1):
        for kernel in step:
            process.launch(kernel, 30)
        if number % 100 == 0:
            process.read_back()
        process.end_step()
    return process.finish()


def trace_of(*processes, shift=0):
    """Return the trace of these planted processes, each on a GPU of its own, with `shift` added to every time."""
    written = Written()
    draft = written.draft
    for device, planted in enumerate(processes):
        for table, rows in planted.rows.items():
            for keys in {tuple(row) for row in rows}:
                columns = {key: [row[key] for row in rows if tuple(row) == keys] for key in keys}
                for time in ("start", "end"):
                    columns[time] = np.round(1000 * np.array(columns[time])).astype(np.int64) + 1000 * shift
                if "name" in columns:
                    columns["name"] = draft.strings.indexes(columns["name"])
                place = {} if table is Ranges else {"device": device, "context": 1}
                kernel = {"kind": ActivityKind.KERNEL} if table is Activities else {}
                draft.add(table.of(**kernel | columns | place, process=device + 1))
    return written.trace()
