"""The slow programs whose fixes are predicted, and the sizes at which they can run."""

import math
import random
from typing import NamedTuple


class Case(NamedTuple):
    """`change` turns the scene's `slow` variant into its `fixed` one. `sizes` has the bounds of some options."""

    scene: str
    slow: str
    fixed: str
    change: str
    sizes: dict[str, tuple[int, int]]

    def options(self, seed):
        """Draw the sizes that a seed stands for, evenly on a logarithmic scale. Seed 0 is the scene's own sizes."""
        draw = random.Random(f"{self.scene} {self.slow} {self.change} {seed}")
        logarithms = {name: draw.uniform(math.log(low), math.log(high)) for name, (low, high) in self.sizes.items()}
        return [f"{name}={round(math.exp(value))}" for name, value in logarithms.items()] if seed else []

    def name(self, seed):
        return f"{self.scene}.{self.slow}.{self.fixed}.{seed}"


PIPELINE = {"mb": (4, 48), "chunks": (6, 20), "rounds": (1000, 8000)}
FORK = {"main_us": (300, 2500), "side_us": (200, 1500)}
BUFFER = {"mb": (16, 256), "rounds": (150, 1500), "steps": (10, 40)}
CASES = [
    Case("pool", "slow", "fixed", "allocation", BUFFER),
    Case("mapping", "slow", "fixed", "allocation", BUFFER),
    Case("batch", "slow", "fixed", "pageable-copy", {"mb": (2, 16), "parts": (3, 12), "kernel_us": (300, 3000)}),
    Case("while_graph", "slow", "fixed", "main_branch=2", {"kernel_us": (100, 1000), "turns": (3, 12)}),
    Case("cooperative", "slow", "fixed", "main_branch=2", {"kernel_us": (500, 4000), "steps": (3, 10)}),
    Case("pipeline", "pageable", "overlapped", "pageable-copy", PIPELINE),
    Case("pipeline", "one_stream", "overlapped", "serial-copies", PIPELINE),
    Case("host_func", "callbacks", "none", "host-function", {"kernel_us": (30, 400), "steps": (40, 200)}),
    Case("sync_loop", "sync", "nosync", "needless-sync", {"host_us": (50, 800), "kernel_us": (50, 800)}),
    Case("alloc_loop", "malloc_free", "hoisted", "allocation", BUFFER | {"host_us": (50, 600)}),
    Case("default_stream", "blocking", "nonblocking", "default-stream", {"streams": (2, 5), "kernel_us": (100, 1500)}),
    Case("two_threads", "device_sync", "stream_sync", "device-sync", {"long_us": (1000, 6000), "short_us": (80, 600)}),
    Case("fork_join", "base", "side_2x", "side_branch=2", FORK),
    Case("fork_join", "base", "main_2x", "main_branch=2", FORK),
    Case("frames", "slow", "fixed", "pageable-copy serial-copies", {"mb": (6, 48), "frames": (6, 16)}),
    Case("solver", "slow", "fixed", "readback allocation", {"mb": (12, 128), "host_us": (100, 900)}),
    Case("tiny_kernels", "launches", "graph", "launch-bound", {"kernels": (30, 300), "steps": (5, 20)}),
    Case("train", "item", "deferred", "readback", {"width": (2048, 5120), "depth": (3, 8), "host_us": (1000, 5000)}),
    Case("feed", "pageable", "pinned", "pageable-copy", {"rows": (2048, 16384)}),
    Case("small_model", "eager", "graph", "launch-bound", {"depth": (8, 50)}),
    Case("jacobi", "item", "deferred", "readback", {"host_us": (200, 1500)}),
    Case("vit", "pageable", "pinned", "pageable-copy", {}),
    Case("encoder", "eager", "graph", "launch-bound", {}),
    Case("loader", "inline", "workers", "host-bound", {"host_us": (8000, 25000)}),
    Case("resnet", "item", "deferred", "readback", {"host_us": (3000, 15000)}),
]
