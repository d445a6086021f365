"""Activities as Nsight Systems names them."""

import re

import numpy as np

from gpuwhy.answers.records import Operation, operations
from gpuwhy.columns.arrays import Array
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Activities, ActivityKind
from gpuwhy.trace.tables.calls import Calls

_PLACES = {"H": "Host", "D": "Device", "A": "Array", "P": "Peer"}
MEMORY_KINDS = (ActivityKind.COPY, ActivityKind.MEMSET)


def operation_name(operation: Operation) -> str:
    if operation.is_memset:
        return "[CUDA memset]"
    ends = "-to-".join(_PLACES[end] for end in operation.ends) or "Unknown"
    return f"[CUDA memcpy {'Unified ' * bool(operation.is_managed)}{ends}]"


def call_labels(trace: Trace, calls: Calls) -> tuple[list[str], Array]:
    """nsys drops a CUDA version of four digits, and keeps one of five."""
    labels = [re.sub(r"_v\d{4}$", "", text) for text in trace.strings]
    return labels, np.where(calls.symbol == NULL, calls.name, calls.symbol)


def activity_labels(trace: Trace, activities: Activities) -> tuple[list[str], Array]:
    """Labels, and per activity an index into them."""
    group, found = operations(activities)
    rows = np.where(np.isin(activities.kind, MEMORY_KINDS), len(trace.strings) + group, activities.name)
    return [*trace.strings, *map(operation_name, found)], rows


def logged_operation(name: str) -> Operation:
    """From gpuwhy's own name for it."""
    ends = re.search(r"(\w)to(\w)", name)
    return Operation(name == "memset", "managed" in name, "".join(ends.groups()) if ends else "")
