"""Every kind of finding, in the order in which their edits apply."""

from collections.abc import Callable

from gpuwhy.findings.context import Context, Problem
from gpuwhy.findings.kinds import (
    allocation,
    cold_start,
    default_stream,
    device_sync,
    host_bound,
    host_function,
    launch_bound,
    needless_sync,
    pageable_copy,
    queue_full,
    readback,
    serial_copies,
    slow_launch,
)

DETECTORS: dict[str, Callable[[Context], Problem | None]] = {
    "slow-launch": slow_launch.detect,
    "readback": readback.detect,
    "pageable-copy": pageable_copy.detect,
    "needless-sync": needless_sync.detect,
    "device-sync": device_sync.detect,
    "allocation": allocation.detect,
    "default-stream": default_stream.detect,
    "host-function": host_function.detect,
    "serial-copies": serial_copies.detect,
    "launch-bound": launch_bound.detect,
    "host-bound": host_bound.detect,
    "cold-start": cold_start.detect,
    "queue-full": queue_full.detect,
}
# People ask about these, so they are listed whatever they save.
ALWAYS_LISTED = ("cold-start", "slow-launch", "queue-full")
