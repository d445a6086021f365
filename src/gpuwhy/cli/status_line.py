"""A line on the terminal that says what is going on, once that has taken a second."""

import math
import os
import threading
import time
from typing import TextIO

_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.2
_ERASE = "\r\x1b[K"


class StatusLine:
    """It is erased as each stage ends, so it never mixes with other output."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal, self._lock = terminal, threading.Lock()
        self._text: str | None = None
        self._since = self._idle_since = -math.inf
        self._is_shown = False

    def __call__(self, text: str | None) -> None:
        with self._lock:
            now = time.monotonic()
            if self._since == -math.inf:
                threading.Thread(target=self._refresh, daemon=True).start()
            if self._text is None and now - self._idle_since > _QUIET_SECONDS:
                self._since = now
            self._text, self._idle_since = text, now
            if text is None and self._is_shown:
                self._is_shown = False
                print(_ERASE, end="", file=self._terminal, flush=True)

    def _refresh(self) -> None:
        while True:
            with self._lock:
                if self._text and (elapsed := time.monotonic() - self._since) >= _QUIET_SECONDS:
                    # A line that wraps cannot be erased.
                    width = os.get_terminal_size(self._terminal.fileno()).columns or 80
                    line = f"{self._text}... {elapsed:.0f} s"[: width - 1]
                    print(_ERASE + line, end="", file=self._terminal, flush=True)
                    self._is_shown = True
            time.sleep(_REFRESH_SECONDS)
