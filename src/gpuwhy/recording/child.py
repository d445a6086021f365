"""Runs a program as a shell would."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from types import FrameType

from gpuwhy.support.errors import GpuwhyError

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")
_POLL_SECONDS = 0.01


class StartError(GpuwhyError):
    """The program could not be started, or failed; `status` is what a shell exits with then."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def run_child(
    command: Sequence[str],
    environment: Mapping[str, str],
    silent: bool,
    meanwhile: Callable[[], None] | None,
    kept_signals: Mapping[int, Callable[[], None]],
) -> tuple[int, int]:
    """Passes open files and signals through. Returns its id, and its status or 128 plus the signal that killed it."""
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: FrameType | None) -> None:
        if number in kept_signals:
            kept_signals[number]()
        elif child is None:
            early.append(number)
        elif not (signal.Signals(number).name in _FROM_KEYBOARD and _has_the_keyboard()):
            child.send_signal(number)

    # A signal that is ignored, as under nohup, stays ignored for the program.
    numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
    before = {
        n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN or n in kept_signals
    }
    try:
        child = _start(command, environment, subprocess.DEVNULL if silent else None)
        for number in early:
            child.send_signal(number)
        while meanwhile and child.poll() is None:
            meanwhile()
            time.sleep(_POLL_SECONDS)
        status = child.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return child.pid, 128 - status if status < 0 else status


def _start(command: Sequence[str], environment: Mapping[str, str], streams: int | None) -> "subprocess.Popen[bytes]":
    program = command[0]
    hint = f"Try `python {program}`." if program.endswith(".py") else ""
    try:
        return subprocess.Popen(command, env=environment, stdin=streams, stdout=streams, close_fds=False)
    except FileNotFoundError as error:
        if not os.path.isfile(program):
            reason = "command not found. Check its name and your PATH."
        elif os.sep in program:
            reason = "its interpreter was not found. Check its #! line."
        else:
            reason = f"command not found. {hint or f'Try ./{program}.'}"
        raise StartError(f"{program}: {reason}", 127) from error
    except OSError as error:
        fix = hint or "Check that it is an executable program."
        raise StartError(f"{program}: cannot be started ({error.strerror}). {fix}", 126) from error


def _has_the_keyboard() -> bool:
    """A terminal sends Ctrl-C to its whole foreground group, so the program has had it already."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
