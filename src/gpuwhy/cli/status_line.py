"""A line on the terminal that says what is going on, once that has taken a second."""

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
        self._since: float | None = None
        self._is_shown = False

    def __call__(self, text: str | None) -> None:
        with self._lock:
            self._text = text
            if self._since is None:
                self._since = time.monotonic()
                threading.Thread(target=self._refresh, args=[self._since], daemon=True).start()
            if text is None and self._is_shown:
                self._is_shown = False
                print(_ERASE, end="", file=self._terminal, flush=True)

    def _refresh(self, since: float) -> None:
        time.sleep(_QUIET_SECONDS)
        while True:
            with self._lock:
                if self._text:
                    # A line that wraps cannot be erased.
                    width = os.get_terminal_size(self._terminal.fileno()).columns or 80
                    line = f"{self._text}... {time.monotonic() - since:.0f} s"[: width - 1]
                    print(_ERASE + line, end="", file=self._terminal, flush=True)
                    self._is_shown = True
            time.sleep(_REFRESH_SECONDS)
