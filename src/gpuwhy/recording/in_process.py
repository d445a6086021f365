"""Records a part of the running process."""

import ctypes
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from gpuwhy.recording.machine.contexts import synchronize_all
from gpuwhy.recording.machine.driver import driver_version
from gpuwhy.recording.machine.installation import cupti_libraries, recorder_library
from gpuwhy.recording.spool.collect import collect, origin_here
from gpuwhy.recording.spool.tables import Annotation
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.trace.model import Trace

_NVTX = "NVTX_INJECTION64_PATH"
_one_at_a_time = threading.Lock()


@cache
def _library() -> tuple[ctypes.CDLL, bytes]:
    if not (path := recorder_library()):
        raise GpuwhyError(f"The recorder works only on Linux, not on {sys.platform}.")
    if not (driver := driver_version()) and not os.environ.get("GPUWHY_CUPTI"):  # CUPTI can crash without one
        raise GpuwhyError("This machine has no NVIDIA driver. Run `gpuwhy doctor`.")
    library = ctypes.CDLL(str(path))
    library.GpuwhyStart.restype = ctypes.c_char_p
    return library, os.fsencode(os.pathsep.join(map(str, cupti_libraries(driver[0] if driver else None))))


class Recording:
    """What `record` gives. `trace` and `range` are its public interface."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._process = folder, os.getpid()
        self._annotations: list[Annotation] = []
        self._trace: Trace | None = None

    @property
    def trace(self) -> Trace:
        if self._trace is None:
            raise GpuwhyError("The trace is there once the `with` block has ended.")
        return self._trace

    @contextmanager
    def range(self, name: str) -> Iterator[None]:
        """Marks a range, as NVTX would."""
        start = time.time_ns()
        try:
            yield
        finally:
            self.mark(name, start, time.time_ns())

    def mark(self, name: str, start: int, end: int) -> None:
        self._annotations.append(Annotation(name, start, end, threading.get_native_id()))

    def so_far(self) -> Trace:
        """With all work that has finished."""
        _library()[0].GpuwhyFlush()
        return self._collected()

    def _discard(self) -> None:
        if os.getpid() == self._process:  # a forked child leaves the block too
            shutil.rmtree(self._folder, ignore_errors=True)

    def _collected(self) -> Trace:
        origin = origin_here(Path(sys.argv[0]).name if sys.argv else "", started_by_python=True)
        trace = collect(self._folder, origin, self._annotations).trace
        if trace is None:
            raise GpuwhyError("The recording could not be written. Check that the temporary folder has room.")
        if trace.damage.get("untimed-record", 0) > len(trace.calls) + len(trace.activities):
            raise GpuwhyError("Another profiler has left CUPTI on a clock of its own. Record in a new process.")
        return trace


@contextmanager
def record(*, detach: bool = True) -> Iterator[Recording]:
    """Records the block, on all threads, and waits at its end for the GPU. Raises if another profiler holds CUPTI.

    Pass `detach=False` if other threads may be inside CUDA as the block ends. Launches then stay a little slower.
    """
    library, fallbacks = _library()
    with ExitStack() as cleanup:
        recording = Recording(Path(tempfile.mkdtemp(prefix="gpuwhy-")))
        cleanup.callback(recording._discard)
        with _one_at_a_time:
            if problem := library.GpuwhyStart(os.fsencode(recording._folder), fallbacks):
                raise GpuwhyError(problem.decode(errors="replace"))
        is_idle = False
        try:
            # A library looks for this at its first NVTX call, so its ranges are seen if that comes now.
            if _NVTX not in os.environ:
                os.environ[_NVTX] = str(recorder_library())
                cleanup.callback(os.environ.pop, _NVTX, None)
            yield recording
            is_idle = synchronize_all()
        except Exception:  # but not for Ctrl-C, which may be because the GPU hangs
            is_idle = synchronize_all()
            raise
        finally:
            with _one_at_a_time:
                library.GpuwhyStop(int(detach and is_idle))
        recording._trace = recording._collected()
