"""How long the ordinary steps of CUDA take, for telling a cause from a coincidence. docs/model.md lists them."""

# From the return of a launch call to its work starting on an idle GPU.
LAUNCH_LATENCY_NS = 2_000
# Between two activities of a stream that were both queued already.
STREAM_GAP_NS = 1_100
# The most that passes as latency between a cause and its effect. Any more is unexplained.
LATENCY_LIMIT_NS = 50_000
# A start is late, and needs a further cause, when it misses its known causes by this much.
LATE_NS = 3_000
# The longest pause of a copy engine or a full device between two waiting activities.
HANDOVER_NS = 15_000
# How far the GPU's clock may disagree with the host's before a timestamp contradicts a rule.
CLOCK_SKEW_NS = 10_000

# CUDA documents uploads of up to 64 KiB as asynchronous. Up to about 1 MiB, the driver stages them without waiting.
SMALL_COPY_BYTES = 64 << 10
STAGED_COPY_BYTES = 1 << 20
