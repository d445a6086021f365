"""Latencies and sizes of CUDA that several rules share. A threshold that one rule uses stands beside that rule."""

from gpuwhy.support.thresholds import Threshold

# This long usually passes from the return of a launch call to the start of its work on an idle GPU.
# The median in recordings was 2.1 µs on an H200 and 2.0 µs on an H100.
LAUNCH_LATENCY_NS: Threshold[int] = 2_000
# This long usually passes between two activities of a stream that were both queued already.
# The median between kernels in recordings was 1.1 µs on an H200 and 1.4 µs on an H100.
STREAM_GAP_NS: Threshold[int] = 1_100
# This long usually passes from the end of some work to the return of the sync that waits for it.
# The median in recordings was 2.9 µs on an H200 and on an H100.
SYNC_RETURN_NS: Threshold[int] = 2_900
# A start that misses its known causes by more than this is late, and needs a further cause.
# In recordings on an H200 and an H100, 99 of 100 kernels exceeded the usual latencies above by less.
LATE_NS: Threshold[int] = 3_000
# At most this much passes as latency between a cause and its effect, and any more is unexplained. It is a judgement.
# In recordings, 99 of 100 syncs returned within 27 µs of the end of their work on an H200, and 64 µs on an H100.
LATENCY_LIMIT_NS: Threshold[int] = 50_000
# The GPU's clock may disagree with the host's by this much before a timestamp contradicts a rule. CUPTI maps one clock
# onto the other by interpolation, which is not exact. The size is a judgement: about as long as a launch takes.
CLOCK_SKEW_NS: Threshold[int] = 10_000

# An upload of up to this size returns before its transfer, even from a plain call, as CUDA's programming guide says.
SMALL_COPY_BYTES: Threshold[int] = 64 << 10
# The driver stages an asynchronous upload of up to this much pageable memory without waiting. CUDA does not document
# the limit. Behind a running kernel on an H100, an upload of 1 MB returned at once and one of 16 MB waited.
STAGED_COPY_BYTES: Threshold[int] = 1 << 20
