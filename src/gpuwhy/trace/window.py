"""The part of a file that a trace holds, where it does not hold all."""

from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

PART = " (part)"  # This ends the name of a step or a pass that a window cuts, so that it counts as no instance.
_UNITS = (("s", 10**9), ("ms", 10**6), ("us", 10**3))


@dataclass(frozen=True)
class Window:
    """A window lasts from `start_ns` to `end_ns` of a trace that ends at `trace_ns`.

    It `is_automatic` if gpuwhy chose it, because the whole trace would not fit in memory.
    """

    start_ns: int
    end_ns: int
    trace_ns: int
    is_automatic: bool = False

    def within(self, saved: "Window | None") -> "Window":
        """Return the part of the recording that this window has, of a file that may itself hold only a window."""
        if not saved:
            return self
        start, end = max(self.start_ns, saved.start_ns), min(self.end_ns, saved.end_ns)
        if start >= end:  # Work that the saved window launched can run after its end.
            start, end = self.start_ns, self.end_ns
        return Window(start, end, saved.trace_ns, self.is_automatic)

    def __str__(self) -> str:
        """Spell the window as --window takes it."""
        return f"{exact_time(self.start_ns)}:{exact_time(self.end_ns)}"


class FileTotal(NamedTuple):
    """This adds up the records of one name in a whole file. `kind` is an activity's kind, or NULL for a call."""

    name: str
    kind: int
    records: int
    ns: int


def exact_time(ns: int) -> str:
    """Spell a time without rounding it, as in "20.5s"."""
    unit, scale = next(((unit, scale) for unit, scale in _UNITS if ns >= scale or not ns), ("ns", 1))
    return f"{Decimal(ns) / scale:f}{unit}"
