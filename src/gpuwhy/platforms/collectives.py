"""The kernels with which GPUs exchange data."""

import re

_COLLECTIVE = re.compile(r"(?:void )?[nr]ccl")


def is_collective(kernel: str) -> bool:
    """Tell by its name whether a kernel belongs to NCCL or to RCCL, its counterpart on ROCm."""
    return _COLLECTIVE.match(kernel) is not None
