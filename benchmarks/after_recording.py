"""What a launch costs before, during and after `gpuwhy.record`, as a ratio to a process that never records.

python benchmarks/after_recording.py

The machine's speed drifts, so both processes take turns on one core.
"""

import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

import gpuwhy
from gpuwhy.recording.machine.driver import Driver, spin_kernel

ROUNDS, LAUNCHES = 60, 500


def serve():
    cuda, block = Driver(), ExitStack()
    cuda.use_first_device()
    launch = cuda.launcher(cuda.kernel("empty", spin_kernel("empty")), 0)
    for order in sys.stdin:
        if order == "start\n":
            block.enter_context(gpuwhy.record())
        elif order == "stop\n":
            block.close()
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        elapsed = time.perf_counter() - start
        cuda.call("cuCtxSynchronize")
        print(elapsed / LAUNCHES * 1e6, flush=True)


def ask(process, order):
    print(order, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main():
    words, pipes = (
        [sys.executable, __file__, "serve"],
        {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True},
    )
    with subprocess.Popen(words, **pipes) as control, subprocess.Popen(words, **pipes) as subject:
        for process in (control, subject):
            ask(process, "time")
            os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
        for phase, order in (("before", "time"), *(("during", "start"), ("after", "stop")) * 2):
            ask(subject, order)
            pairs = [(ask(subject, "time"), ask(control, "time")) for _ in range(ROUNDS)]
            ratio = statistics.median(ours / plain for ours, plain in pairs)
            print(f"{phase:7}{ratio:.3f} times {statistics.median(plain for _, plain in pairs):.2f} µs")


if __name__ == "__main__":
    serve() if sys.argv[1:] else main()
