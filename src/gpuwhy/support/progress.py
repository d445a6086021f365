"""Says what long work is doing, to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the innermost stage, or with None once there is none.
listeners: list[Callable[[str | None], None]] = []
_stages: list[str] = []


@contextmanager
def stage(text: str) -> Iterator[None]:
    _stages.append(text)
    _announce()
    try:
        yield
    finally:
        _stages.remove(text)
        _announce()


def _announce() -> None:
    for listen in listeners:
        listen(next(iter(_stages[-1:]), None))
