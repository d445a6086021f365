"""What a scan keeps of device code: a few facts about each function, and nothing of the code itself."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

COPIES = ("cp.async", "bulk", "tma")
ASYNC_COPY_SINCE = 80
IMAGE_BYTES = 1 << 30


class DamagedError(Exception):
    """What is wrong with one image or container, as a phrase."""


class Arch(NamedTuple):
    """`suffix` is "a" for code of one chip alone, and "f" for code of one family."""

    is_ptx: bool
    number: int
    suffix: str = ""

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.number}{self.suffix}"

    @classmethod
    def named(cls, text: str) -> "Arch":
        parts = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", text)
        return cls(parts[1] == "compute", int(parts[2]), parts[3]) if parts else cls(False, 0)


@dataclass
class Function:
    """`copies` is None where its instructions cannot be read."""

    name: str
    is_kernel: bool
    copies: Counter[str] | None = field(default_factory=Counter)
    callees: set[str] = field(default_factory=set)
    calls_indirectly: bool = False
    address_is_taken: bool = False
    commits: bool = False  # it commits a group of asynchronous copies
    uses_barrier: bool = False  # one in shared memory, as cuda::barrier is
    stages: bool = False  # it stores to shared memory what it loaded from global memory
    loads_narrowly: bool = False  # one or two bytes at a time


@dataclass
class Image:
    """One cubin or PTX module. `written_for` is the virtual architecture that it was compiled from."""

    arch: Arch
    written_for: int
    functions: dict[str, Function]
    source: str = ""
