"""What things cost on a machine, for what a trace cannot show. docs/predictions.md gives the origin of each default."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Literal

CostSource = Literal["flag", "trace", "calibration", "default"]


@dataclass(frozen=True)
class Costs:
    upload_gbps: float = 24  # from pinned memory
    download_gbps: float = 24
    copy_latency_ns: float = 2_000  # the length of the smallest copy
    launch_ns: float = 4_400  # one asynchronous call
    graph_launch_ns: float = 10_000
    graph_gap_ns: float = 100  # what a graph node takes beyond its kernel

    # What the tracer adds
    tracing_launch_ns: float = 1_300
    tracing_call_ns: float = 400  # to any other call that it intercepts
    tracing_kernel_ns: float = 200  # to a kernel's duration
    tracing_graph_node_ns: float = 1_200  # to a graph launch, for each node
    tracing_operator_ns: float = 2_000  # for each PyTorch operator recorded
    tracing_frame_ns: float = 500  # for each Python call recorded

    def with_values(self, values: Mapping[str, float]) -> "Costs":
        """Unknown names are passed over, since a later release may measure more."""
        return replace(self, **{entry.name: values[entry.name] for entry in fields(self) if entry.name in values})


def default_link_gbps(compute_capability: int) -> float:
    """PCIe 5, 4 and 3 with 16 lanes, by the generation that GPUs of that age have."""
    if compute_capability < 0:
        return Costs.upload_gbps
    return 52 if compute_capability >= 90 else 24 if compute_capability >= 80 else 12
