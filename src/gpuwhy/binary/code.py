"""What a scan keeps of device code: a few facts about each function, and nothing of the code itself."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

COPIES = ("cp.async", "bulk", "tma")
ASYNC_COPY_SINCE = 80  # The first architecture with an asynchronous copy is sm_80.
IMAGE_BYTES = 1 << 30  # An image is read into memory whole, so a larger one is taken for damage.


class DamagedError(Exception):
    """One image or container cannot be read. The message is a phrase that says why."""


class Arch(NamedTuple):
    """An architecture is what code was built for, as in sm_90a for machine code or compute_80 for PTX."""

    is_ptx: bool
    number: int
    suffix: str = ""  # This is "a" for code that runs on one chip alone, and "f" for one family.

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.number}{self.suffix}"

    @classmethod
    def named(cls, text: str) -> "Arch":
        """Read a name such as sm_90a. Any other text gives the number 0."""
        parts = re.fullmatch(r"(sm|compute)_(\d+)([af]?)", text)
        return cls(parts[1] == "compute", int(parts[2]), parts[3]) if parts else cls(False, 0)


@dataclass
class Function:
    """A function is a kernel or a device function, with the facts that its own instructions show."""

    name: str
    is_kernel: bool
    copies: Counter[str] | None = field(default_factory=Counter)  # This is None if its encoding is unknown.
    callees: set[str] = field(default_factory=set)
    calls_indirectly: bool = False
    address_is_taken: bool = False
    commits: bool = False  # It commits a group of asynchronous copies.
    uses_barrier: bool = False  # It arrives at a barrier in shared memory, such as a cuda::barrier.
    stages: bool = False  # It stores to shared memory what it loaded from global memory.
    loads_narrowly: bool = False  # It loads one or two bytes at a time.


@dataclass
class Image:
    """An image is one cubin or PTX module."""

    arch: Arch
    written_for: int  # It was compiled from this virtual architecture.
    functions: dict[str, Function]
    source: str = ""  # This names the file, and the member of it, in which the image was found.
