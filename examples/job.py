"""Simulated data-parallel jobs, written as PyTorch's profiler writes them. Times are microseconds."""

import json
import random
from pathlib import Path

KERNEL, TRANSFER, HOST = 2000, 400, 300
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32"
PID = 100


class Rank:
    """A rank's events. As in containers, every rank has its own clock and the same pid, and calls its GPU device 0."""

    def __init__(self, rng):
        self.zero = rng.randrange(10**12, 10**12 + 10**9)
        self.rate = 1 + rng.uniform(-2e-5, 2e-5)
        self.events = []

    def add(self, category, name, start, end, **arguments):
        start, end = (round(self.zero + self.rate * time, 3) for time in (start, end))
        place = {"pid": 0, "tid": arguments["stream"]} if category == "kernel" else {"pid": PID, "tid": PID}
        times = {"ts": start, "dur": round(end - start, 3)}
        self.events.append({"ph": "X", "cat": category, "name": name, **place, **times, "args": arguments})

    def call(self, name, start, end):
        """Return the call's correlation id."""
        correlation = len(self.events) + 1
        self.add("cuda_runtime", name, start, end, correlation=correlation)
        return correlation

    def launch(self, name, at, start, end, lost=(), **arguments):
        """`lost` can hold "call" and "correlation", which the tracer then fails to record."""
        correlation = 10**6 + len(self.events) if "call" in lost else self.call("cudaLaunchKernel", at, at + 5)
        if "correlation" not in lost:
            arguments["correlation"] = correlation
        self.add("kernel", name, start, end, device=0, context=1, stream=7, **arguments)


def write_job(folder, ranks, steps=6, slow=None, numbered=True, name=ALL_REDUCE, **options):
    """Write a file for each rank. `slow` maps a rank to the time added to its "host" code or "kernel" in each step.

    Of the options, `late` maps a rank to the time added to its host code in the first step, and `missing` to the steps
    that it did not record. `jitter` is the most that chance adds to the host code, and `seed` chooses that and the
    clocks. `annotation` names a range around the launch of each collective, and `lost` is what the tracer fails to
    record of that launch. `world_size` is what the traces state; with None they state no rank either.
    """
    rng = random.Random(options.get("seed", ranks))
    job = [Rank(rng) for _ in range(ranks)]
    added = [(slow or {}).get(rank, {}) for rank in range(ranks)]
    now = 0
    for step in range(steps):
        launched = [now + HOST + more.get("host", 0) + rng.uniform(0, options.get("jitter", 20)) for more in added]
        if step == 0:
            launched = [at + options.get("late", {}).get(rank, 0) for rank, at in enumerate(launched)]
        arrived = [at + 10 + KERNEL + more.get("kernel", 0) for at, more in zip(launched, added, strict=True)]
        done = max(arrived) + TRANSFER
        group = {"Collective name": "allreduce", "Process Group Name": "0", "Seq": 50 + step} if numbered else {}
        for number, (rank, at, arrival) in enumerate(zip(job, launched, arrived, strict=True)):
            if step in options.get("missing", {}).get(number, ()):
                continue
            rank.add("user_annotation", "load_batch", now + 1, at - 1)
            rank.launch("backward", at, at + 9, arrival - 1)
            if "annotation" in options:
                rank.add("user_annotation", options["annotation"], at + 8, at + 17)
            rank.launch(name, at + 10, arrival, done, options.get("lost", ()), **group)
            rank.call("cudaDeviceSynchronize", at + 20, done + 3)
        now = done + 3
    return _save(job, Path(folder), options.get("world_size", ranks))


def _save(job, folder, world_size):
    folder.mkdir(exist_ok=True)
    for number, rank in enumerate(job):
        place = {"distributedInfo": {"backend": "nccl", "rank": number, "world_size": world_size}} if world_size else {}
        devices = [{"id": 0, "name": "Simulated GPU"}]
        trace = {**place, "deviceProperties": devices, "traceEvents": rank.events}
        (folder / f"worker{number}.json").write_text(json.dumps(trace))
    return folder


def merge_job(folder, file, pid=lambda rank, pid: f"[TP{rank:02}] {pid}", by_time=False):
    """Merge a job's files into one. `pid` gives an event's new pid, by default as SGLang does.

    With `by_time`, the ranks are put on one clock and their events are interleaved.
    """
    files = sorted(Path(folder).glob("worker*.json"), key=lambda path: (len(path.name), path.name))
    traces = [json.loads(path.read_text()) for path in files]
    events = []
    for rank, trace in enumerate(traces):
        shift = traces[0]["traceEvents"][0]["ts"] - trace["traceEvents"][0]["ts"] if by_time else 0
        events += [
            event | {"pid": pid(rank, event["pid"]), "ts": event["ts"] + shift} for event in trace["traceEvents"]
        ]
    if by_time:
        events.sort(key=lambda event: event["ts"])
    Path(file).write_text(json.dumps(traces[0] | {"traceEvents": events}))
    return file


def write_front_end(file):
    """Write the trace of a server's front end, which uses no GPU."""
    front_end = Rank(random.Random(0))
    front_end.add("cpu_op", "aten::empty", 0, 40_000)
    Path(file).write_text(json.dumps({"traceEvents": front_end.events}))


if __name__ == "__main__":
    write_job("job", ranks=4, steps=20, slow={2: {"host": 1500}})
