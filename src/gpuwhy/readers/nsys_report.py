"""Nsight Systems' closed .nsys-rep format, through the user's own nsys."""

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


def _find_nsys() -> str | None:
    off_the_path = (str(path) for pattern in _INSTALLED for path in sorted(Path("/").glob(pattern), reverse=True))
    return shutil.which("nsys") or next(off_the_path, None)


@contextmanager
def _exported(report: Path, shown: str) -> Iterator[Path]:
    advice = shlex.join(["nsys", "export", "--type", "sqlite", "-o", "trace.sqlite", shown])
    if not (nsys := _find_nsys()):
        raise UnreadableError(
            f"is in Nsight Systems' closed format, and there is no nsys here. Where there is, run `{advice}`, "
            "and open trace.sqlite."
        )
    with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
        # nsys goes by the extension, and may write beside its input.
        link, export = Path(folder, "trace.nsys-rep"), Path(folder, "trace.sqlite")
        try:
            link.symlink_to(report.resolve())
        except OSError:  # on Windows, links need a privilege
            shutil.copyfile(report, link)
        command = [nsys, "export", "--type", "sqlite", "-o", str(export), str(link)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode or not export.exists():
            said = [line for line in (done.stdout + done.stderr).decode(errors="replace").splitlines() if line.strip()]
            reason = said[-1].strip()[:200] if said else f"status {done.returncode}"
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
