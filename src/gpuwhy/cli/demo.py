import sys
from pathlib import Path

from gpuwhy.cli.run import save_and_report, unused_name
from gpuwhy.cli.shared import warn

_RECORDING = Path(__file__).parent.parent / "recording" / "example.gpuwhy"


def demo() -> None:
    """Record a small example, or without a GPU open its bundled recording."""
    from gpuwhy import api
    from gpuwhy.recording import example
    from gpuwhy.recording.machine.doctor import first_failure
    from gpuwhy.recording.recorder import recorder

    trace = None
    if failure := first_failure():
        reason = failure.detail
    else:
        with recorder() as session:
            status = session.run([sys.executable, "-m", example.__name__])
            trace, reason = None if status else session.collect("demo").trace, "Recording failed (see `gpuwhy doctor`)"
    if not trace:
        warn(f"{reason}, so this is the example's bundled recording.")
    save_and_report(trace or api.load(_RECORDING), unused_name("demo"), None, to_stderr=False)
