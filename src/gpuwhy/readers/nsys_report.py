"""Opens Nsight Systems' closed .nsys-rep format, by having the user's own nsys export it."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.nsys import read_export
from gpuwhy.readers.reader import Reader
from gpuwhy.support.errors import UnreadableError
from gpuwhy.trace.model import Trace

_INSTALLED = ("usr/local/cuda/bin/nsys", "opt/nvidia/nsight-systems*/*/bin/nsys")
_LONGEST_REASON = 200  # An error stays one readable line, whatever nsys prints.


def _find_nsys() -> str | None:
    """Look for nsys on the PATH, and then where its installers put it."""
    off_the_path = (str(path) for pattern in _INSTALLED for path in sorted(Path("/").glob(pattern), reverse=True))
    return shutil.which("nsys") or next(off_the_path, None)


def _reason(done: "subprocess.CompletedProcess[bytes]") -> str:
    """Return the last line that a failed nsys printed, or else its status."""
    output = (done.stdout + done.stderr).decode(errors="replace")
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return lines[-1][:_LONGEST_REASON] if lines else f"status {done.returncode}"


@contextmanager
def _exported(report: Path, shown: str) -> Iterator[Path]:
    """Export a report to a temporary SQLite file. `shown` is the report's name in the advice of an error."""
    advice = shlex.join(["nsys", "export", "--type", "sqlite", "-o", "trace.sqlite", shown])
    nsys = _find_nsys()
    if not nsys:
        raise UnreadableError(
            f"is in Nsight Systems' closed format, and there is no nsys here. Where there is, run `{advice}`, "
            "and open trace.sqlite."
        )
    with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
        # nsys goes by the extension, and may write beside its input.
        link = Path(folder, "trace.nsys-rep")
        export = Path(folder, "trace.sqlite")
        try:
            link.symlink_to(report.resolve())
        except OSError:  # On Windows, links need a privilege.
            shutil.copyfile(report, link)
        command = [nsys, "export", "--type", "sqlite", "-o", str(export), str(link)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode or not export.exists():
            reason = _reason(done)
            raise UnreadableError(
                f"could not be exported ({reason}). Run `{advice}` with an nsys no older than the one that wrote it."
            )
        yield export


def read(stream: InputStream) -> Trace:
    with _exported(stream.as_file(), stream.name) as export:
        return read_export(export)


READER = Reader(
    opens=None, recognizes=lambda stream: stream.head.startswith(b"NVIDIA Tegra Profiler Report"), read=read
)
