"""Times kernels of 2 µs to 10 ms in every usual way, beside Nsight Systems' record of them. Needs CuPy and Triton.

python benchmarks/timing_methods.py FOLDER [--nsys PATH] [--importer PATH] [--only record|compare]
"""

import json
import sqlite3
import statistics
import subprocess
import sys
import time

from nsight import exported, parse_arguments, profile
from scenes import print_table

import gpuwhy
from gpuwhy.experiments.bench.gpu import Gpu

# Elements, and rounds of arithmetic on each.
SIZES = [(1 << 15, 1), (1 << 20, 1), (1 << 22, 1), (1 << 22, 600), (1 << 22, 7000), (1 << 22, 70000)]
SOURCE = """extern "C" __global__ void %s(float* values, int rounds) {
  size_t index = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  float value = values[index];
  for (int round = 0; round < rounds; round++) value = value * 0.999f + 1;
  values[index] = value;
}"""
CACHES = ("cold", "warm")


def launchers():
    import cupy

    values = cupy.zeros(max(SIZES)[0], cupy.float32)
    for number, (size, rounds) in enumerate(SIZES):
        for cache in CACHES:
            kernel = cupy.RawKernel(SOURCE % f"{cache}{number}", f"{cache}{number}")
            yield f"{cache}{number}", cache, lambda k=kernel, s=size, r=rounds: k((s // 256,), (256,), (values, r))


def repeated(timed, cache, seconds=0.15):
    """The median, in microseconds, of what `timed` returns."""
    gpu, times, end = Gpu(), [], time.perf_counter() + seconds
    gpu.find_contexts()
    while len(times) < 10 or time.perf_counter() < end:
        if cache == "cold":
            gpu.flush_l2()
        times.append(timed())
        gpu.synchronize()
    gpu.close()
    return statistics.median(times[len(times) // 2 :])


def by_hand(launch):
    import cupy

    stream, (first, last) = cupy.cuda.Stream.null, (cupy.cuda.Event(), cupy.cuda.Event())

    def events():
        first.record(), launch(), last.record(), last.synchronize()
        return cupy.cuda.get_elapsed_time(first, last) * 1e3

    def host_clock():
        start = time.perf_counter()
        launch(), stream.synchronize()
        return (time.perf_counter() - start) * 1e6

    def host_functions():
        times = []
        stream.launch_host_func(lambda _: times.append(time.perf_counter()), None)
        launch()
        stream.launch_host_func(lambda _: times.append(time.perf_counter()), None)
        stream.synchronize()
        return (times[1] - times[0]) * 1e6

    return {"CUDA events": events, "Host clock": host_clock, "Host functions": host_functions}


def measure():
    from triton.testing import do_bench

    found = {}
    for name, cache, launch in launchers():
        launch()
        start = time.perf_counter()
        found[name] = {"bench": gpuwhy.bench(launch, l2=cache).gpu.median_ns / 1e3}
        found[name]["took"] = time.perf_counter() - start
        if cache == "cold":
            found[name]["do_bench"] = do_bench(launch, return_mode="median") * 1e3
            found[name] |= {method: repeated(timed, cache) for method, timed in by_hand(launch).items()}
    return found


def main():
    if sys.argv[1:] == ["launch"]:
        return [repeated(lambda f=launch: f() or 0, cache) for _, cache, launch in launchers()]
    if sys.argv[1:] == ["measure"]:
        return print(json.dumps(measure()))
    arguments = parse_arguments(__doc__)
    stem, results = arguments.folder / "kernels", arguments.folder / "methods.json"
    if arguments.only != "compare":
        results.write_bytes(subprocess.check_output([sys.executable, __file__, "measure"]))
        profile(arguments, stem, [sys.executable, __file__, "launch"])
    if arguments.only == "record":
        return None
    database, rows = sqlite3.connect(exported(arguments, stem)), []
    methods = ["do_bench", "CUDA events", "Host clock", "Host functions"]
    for name, found in sorted(json.loads(results.read_text()).items()):
        query = "select end - start from CUPTI_ACTIVITY_KIND_KERNEL join StringIds on id = shortName where value = ?"
        times = [ns / 1e3 for (ns,) in database.execute(f"{query} order by start", (name,))]
        truth = statistics.median(times[len(times) // 2 :])
        ours = [f"{truth:.2f}", f"{found['bench']:.2f}", f"{found['bench'] / truth - 1:+.1%}", f"{found['took']:.2f} s"]
        rows.append([name[:4], *ours, *(f"{found[method]:.1f}" if method in found else "" for method in methods)])
    return print_table(["L2", "nsys", "`bench`", "Off by", "It took", *methods], rows)


if __name__ == "__main__":
    main()
