"""Prints a verb's result, and its remarks on stderr."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from gpuwhy.support.files import is_stream

if TYPE_CHECKING:
    from gpuwhy.output.terminal.screen import Screen
    from gpuwhy.trace.model import Trace


def say_saved(output: str) -> None:
    if not is_stream(output):
        warn(f"Saved {output}")


def warn_of_choice(trace: str) -> None:
    warn(f"Reading only {trace}, since the archive's other files are logs with no timeline.")


def warn_of_damage(trace: "Trace") -> None:
    """Describe the trace's damage on stderr, for a verb whose output has no place for it."""
    from gpuwhy.answers.common import describe_damage
    from gpuwhy.output.terminal.quality_text import damage_sentence

    for damage in describe_damage(trace.damage):
        warn(damage_sentence(damage))


def warn_of_window(trace: "Trace") -> None:
    """Say on stderr that only a window was read, for a verb whose output has no place for it."""
    if trace.origin.window:
        from gpuwhy.output.terminal.window_text import window_sentence

        warn(window_sentence(trace.origin.window))


def warn(message: str) -> None:
    from gpuwhy.output.terminal.screen import printable

    print(f"gpuwhy: {printable(message)}", file=sys.stderr)


def present(
    result: object, as_json: bool, show: Callable[["Screen"], None], to_stderr: bool = False, ncu: str | None = None
) -> None:
    """Print the result as JSON, or else print whatever `show` puts on a screen."""
    from gpuwhy.answers.result import Result, to_json

    if as_json:
        print(to_json(result), flush=True)
        return
    from gpuwhy.output.terminal.screen import Screen
    from gpuwhy.output.terminal.withheld_text import show_withheld

    window = str(result.window) if isinstance(result, Result) and result.window else None
    screen = Screen(sys.stderr if to_stderr else sys.stdout, ncu_file=ncu, window=window)
    if window:
        from gpuwhy.output.terminal.window_text import show_window

        show_window(screen, result)
    show(screen)
    if isinstance(result, Result):
        show_withheld(screen, result)
    screen.show()
