"""Shows the stage of long work on the terminal, with Rich's status."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status


class StageDisplay:
    """The innermost stage is shown. Nothing may be printed during one, since Rich would send it to stderr."""

    def __init__(self) -> None:
        self._status: Status | None = None

    @contextmanager
    def __call__(self, text: str) -> Iterator[None]:
        if self._status:
            outer = self._status.status
            self._status.update(text)
            try:
                yield
            finally:
                self._status.update(outer)
            return
        self._status = Console(stderr=True).status(text)
        try:
            with self._status:
                yield
        finally:
            self._status = None
