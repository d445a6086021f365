"""Simulated data-parallel jobs, written as PyTorch's profiler writes them. Times are microseconds."""

import json
import random
from pathlib import Path

KERNEL, TRANSFER, HOST = 2000, 400, 300


def write_job(folder, ranks, steps=6, slow=None, numbered=True, name="ncclDevKernel_AllReduce_Sum_f32", **options):
    """`slow` maps a rank to the time added to its "host" code or its "kernel" in each step. Every clock differs."""
    rng, folder = random.Random(ranks), Path(folder)
    events, now = [[] for _ in range(ranks)], 0
    clocks = [(rng.randrange(10**12, 10**12 + 10**9), 1 + rng.uniform(-2e-5, 2e-5)) for _ in range(ranks)]

    def add(rank, category, name, start, end, **arguments):
        zero, rate = clocks[rank]
        start, end = (round(zero + rate * time, 3) for time in (start, end))
        place = {"pid": 0, "tid": arguments["stream"]} if category == "kernel" else {"pid": 100, "tid": 100}
        events[rank].append(
            {
                "ph": "X",
                "cat": category,
                "name": name,
                **place,
                "ts": start,
                "dur": round(end - start, 3),
                "args": arguments,
            }
        )

    def launch(rank, name, at, start, end, stream=7, **arguments):
        number = len(events[rank]) + 1
        add(rank, "cuda_runtime", "cudaLaunchKernel", at, at + 5, correlation=number)
        add(rank, "kernel", name, start, end, correlation=number, device=0, context=1, stream=stream, **arguments)

    for step in range(steps):
        added = [(slow or {}).get(rank, {}) for rank in range(ranks)]
        launched = [now + HOST + more.get("host", 0) + rng.uniform(0, options.get("jitter", 20)) for more in added]
        arrived = [at + 10 + KERNEL + more.get("kernel", 0) for at, more in zip(launched, added, strict=True)]
        done = max(arrived) + TRANSFER
        group = {"Collective name": "allreduce", "Process Group Name": "0", "Seq": 50 + step} if numbered else {}
        for rank, at in enumerate(launched):
            if step not in options.get("missing", {}).get(rank, ()):
                add(rank, "user_annotation", "load_batch", now + 1, at - 1)
                launch(rank, "backward", at, at + 9, arrived[rank] - 1)
                launch(rank, name, at + 10, arrived[rank], done, **group)
                add(rank, "cuda_runtime", "cudaDeviceSynchronize", at + 20, done + 3, correlation=len(events[rank]) + 1)
        now = done + 3
    folder.mkdir(exist_ok=True)
    for rank in range(ranks):
        place = {"backend": "nccl", "rank": rank, "world_size": options.get("world_size", ranks)}
        (folder / f"worker{rank}.json").write_text(json.dumps({"distributedInfo": place, "traceEvents": events[rank]}))
    return folder


if __name__ == "__main__":
    write_job("job", ranks=4, steps=20, slow={2: {"host": 1500}})
