"""Opens and shuts the capture window by the clock, a signal or the recording's size."""

import time
from dataclasses import dataclass
from pathlib import Path

_FLUSHED_AFTER_SECONDS = 0.8
_MOST_SETTLING_SECONDS = 5


@dataclass(frozen=True)
class CaptureSchedule:
    """With a signal the window starts shut. The duration and the size hold for each time that it opens."""

    delay_seconds: float | None = None
    duration_seconds: float | None = None
    signal: int | None = None
    most_bytes: int | None = None


class Window:
    """The recorders in the program's processes look for the file "paused" a hundred times a second."""

    def __init__(self, spool: Path, schedule: CaptureSchedule) -> None:
        self.schedule, self._spool, self._signals = schedule, spool, 0
        self._opens_at = None if schedule.delay_seconds is None else time.monotonic() + schedule.delay_seconds
        self.is_open, self._opened_at, self._bytes_before = False, 0.0, 0
        self._switch(self._opens_at is None and schedule.signal is None)

    def on_signal(self) -> None:
        self._signals += 1

    def update(self) -> str | None:
        """Says what changed, if anything did."""
        now, schedule = time.monotonic(), self.schedule
        signalled = self._signals > 0
        self._signals -= signalled
        if not self.is_open:
            if not signalled and (self._opens_at is None or now < self._opens_at):
                return None
            self._opens_at, change = None, "Recording."
        elif signalled or now - self._opened_at >= (schedule.duration_seconds or float("inf")):
            change = "Stopped recording; the program runs on."
        elif schedule.most_bytes and self._bytes() - self._bytes_before >= schedule.most_bytes:
            change = "Stopped recording at --max-size; the program runs on."
        else:
            return None
        self._switch(not self.is_open)
        return change

    def settle(self) -> None:
        """Waits for the work that was launched while the window was open."""
        time.sleep(_FLUSHED_AFTER_SECONDS)
        deadline = time.monotonic() + _MOST_SETTLING_SECONDS
        while time.monotonic() < deadline and any(map(_is_fresh, self._spool.glob("*.pending"))):
            time.sleep(0.1)

    def _switch(self, is_open: bool) -> None:
        self.is_open, self._opened_at, self._bytes_before = is_open, time.monotonic(), self._bytes()
        marker = self._spool / "paused"
        marker.unlink(missing_ok=True) if is_open else marker.touch(0o600)

    def _bytes(self) -> int:
        return sum(file.stat().st_size for file in self._spool.glob("*.spool"))


def _is_fresh(pending: Path) -> bool:
    """That of a process that has ended is no longer rewritten."""
    try:
        return time.time() - pending.stat().st_mtime < _FLUSHED_AFTER_SECONDS
    except FileNotFoundError:
        return False
