"""Calls and activities as Nsight Systems names them."""

import re

import numpy as np

from gpuwhy.answers.group_statistics import Labelled
from gpuwhy.answers.memory_operations import MemoryOperation, labelled_activities
from gpuwhy.columns.types import NULL
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.calls import Calls

_PLACES = {"H": "Host", "D": "Device", "A": "Array", "P": "Peer"}


def operation_name(operation: MemoryOperation) -> str:
    if operation.is_memset:
        return "[CUDA memset]"
    ends = "-to-".join(_PLACES[end] for end in operation.ends) or "Unknown"
    return f"[CUDA memcpy Unified {ends}]" if operation.is_managed else f"[CUDA memcpy {ends}]"


def call_labels(trace: Trace, calls: Calls) -> Labelled:
    """Label each call with its symbol. nsys drops a CUDA version of four digits from it, and keeps one of five."""
    labels = [re.sub(r"_v\d{4}$", "", text) for text in trace.strings]
    return Labelled(labels, np.where(calls.symbol == NULL, calls.name, calls.symbol))


def activity_labels(trace: Trace, activities: Activities) -> Labelled:
    return labelled_activities(activities, trace.strings, activities.name, operation_name)
