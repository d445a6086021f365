"""Lets long work say what it is doing, to a caller that wants to show it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

# This shows a text for as long as its block lasts. Blocks can be nested.
Display = Callable[[str], AbstractContextManager[object]]
_display: ContextVar[Display] = ContextVar("display", default=nullcontext)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Show the stages that this thread goes through within the block."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def stage(text: str) -> Iterator[None]:
    """Name the work of a block, or of a function that this decorates."""
    with _display.get()(text):
        yield
