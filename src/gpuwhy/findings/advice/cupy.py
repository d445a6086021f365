"""Advice for programs that use CuPy, by topic."""

from gpuwhy.findings.wording import Advice

ADVICE = {
    "readback": Advice(
        "Keep the value on the GPU and read it once.",
        "total += float(x.sum())",
        "total += x.sum()",
    ),
    "needless-sync": Advice(
        "Work in one stream runs in order without it, so wait once, after the loop.",
        "for x in data: step(x); stream.synchronize()",
        "for x in data: step(x)",
    ),
    "device-sync": Advice(
        "Wait for your own stream only.",
        "cupy.cuda.Device().synchronize()",
        "cupy.cuda.get_current_stream().synchronize()",
    ),
    "pageable-copy": Advice(
        "Fill a pinned array and copy from that.",
        "host = numpy.empty(shape, dtype)",
        "host = cupyx.empty_pinned(shape, dtype)",
    ),
    "serial-copies": Advice(
        "Give consecutive chunks different streams, each with its own device array.",
        "x.set(chunk); process(x)",
        "with streams[c % N]: xs[c % N].set(chunk); process(xs[c % N])",
    ),
    "default-stream": Advice(
        "Create the streams non-blocking.",
        "stream = cupy.cuda.Stream()",
        "stream = cupy.cuda.Stream(non_blocking=True)",
    ),
    "host-function": Advice(
        "Record an event, and let another thread wait for it. To time kernels, read their times from this trace.",
        "stream.launch_host_func(done, data)",
        "event = stream.record()",
    ),
    "allocation": Advice(
        "Let the memory pool keep its blocks.",
        "for x in data: step(x); pool.free_all_blocks()",
        "for x in data: step(x)",
    ),
    "pool-release": Advice(
        "Raise the pool's release threshold once, so that it keeps freed memory. Other processes cannot use that then.",
        "pool = runtime.deviceGetMemPool(0)",
        "pool = runtime.deviceGetMemPool(0); "
        "runtime.memPoolSetAttribute(pool, runtime.cudaMemPoolAttrReleaseThreshold, 2**64 - 1)",
    ),
    "launch-bound": Advice(
        "Capture the step in a CUDA graph once, and launch that. Or fuse the kernels with cupy.fuse.",
        "step()",
        "stream.begin_capture(); step(); graph = stream.end_capture(); graph.launch()",
    ),
    "host-bound": Advice(
        "Do that work ahead of time in worker processes, or make it faster.",
        "for item in items: step(prepare(item))",
        "for x in pool.imap(prepare, items): step(x)",
    ),
    "cold-start": Advice(
        "It is paid once in a process. Warm up before timing, and keep the process alive.",
        "start_timer(); step()",
        "step(); cupy.cuda.Device().synchronize(); start_timer(); step()",
    ),
}
