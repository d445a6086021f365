"""What held back each operation of a simulation."""

import numpy as np

from gpuwhy.platforms.latencies import LATE_NS


def true_causes(operation, gap):
    """Return the acceptable names and the operation behind them, or None where two causes came too close to tell."""
    if operation.blocker:
        if operation.blocker.end - operation.ready(gap) <= LATE_NS / 1000 + 0.01:
            return None
        return {"copy_engine" if "engine" in operation.resource else "multiprocessors"}, operation.blocker
    last = max((work for work, _ in operation.cached_routes), key=lambda work: work.end, default=None)
    if last and abs(last.end + gap - operation.earliest) < 0.01:
        return None
    if not last or last.end + gap < operation.earliest:
        return {"host"}, None
    if sum(abs(work.end - last.end) < 0.01 for work in {work for work, _ in operation.cached_routes}) > 1:
        return None
    rules = {rule for work, rule in operation.cached_routes if work is last}
    return {"host_function"} if last.name == "host function" else rules, last


def is_within_the_latencies_spread(operation, latencies):
    """Tell whether the true cause led the next one by less than machines' latencies differ.

    The graph takes every machine to have typical latencies, so it can mistake the order of such a pair. It also
    expects a blocking call's copy to start as soon as a kernel would, however long the machine takes over that.
    """
    if operation.blocker:
        lead = operation.blocker.end - operation.ready(latencies.gap)
    else:
        ends = [work.end for work, _ in operation.cached_routes]
        lead = abs(max(ends, default=-np.inf) + latencies.gap - operation.earliest)
    return lead < (max(latencies.copy_start, 6) if operation.blocks_its_call else 6)
