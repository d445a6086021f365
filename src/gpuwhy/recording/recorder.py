"""Runs a program under the recorder."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from gpuwhy.recording.child import run_child
from gpuwhy.recording.driver import driver_version
from gpuwhy.recording.installation import cupti_libraries, recorder_library

if TYPE_CHECKING:
    from gpuwhy.recording.spool import Collected
    from gpuwhy.trace.model import Trace


class Recorder:
    def __init__(self, spool: Path, options: Mapping[str, str]) -> None:
        self._spool, self._options = spool, options
        self._driver = driver_version()
        self.process = 0  # the id of the program that was run

    def environment(self, program: str) -> dict[str, str]:
        """Children inherit it, which is how the recorder follows them."""
        if not (library := recorder_library()):
            return dict(os.environ)
        fallbacks = cupti_libraries(self._driver[0] if self._driver else None, program)
        return {
            **os.environ,
            **self._options,
            "CUDA_INJECTION64_PATH": str(library),
            "NVTX_INJECTION64_PATH": str(library),
            "GPUWHY_SPOOL": str(self._spool),
            "GPUWHY_CUPTI_FALLBACKS": os.pathsep.join(map(str, fallbacks)),
        }

    def run(self, command: Sequence[str], silent: bool = False) -> int:
        self.process, status = run_child(command, self.environment(command[0]), silent)
        return status

    def trace_or_reason(self, command: Sequence[str], warn: Callable[[str], None]) -> "Trace | None":
        from gpuwhy.trace.names import program_name

        collected = self.collect(name := program_name(command))
        if not collected.trace:
            warn(f"Nothing was recorded. {' '.join(collected.problems) or self._why_nothing_was_traced(name)}")
            return None
        for problem in collected.problems:
            warn(f"A process was not recorded. {problem}")
        return collected.trace

    def collect(self, program: str) -> "Collected":
        # Imported only now, so that the program starts without waiting for NumPy.
        from gpuwhy.recording.spool import collect, origin_here

        return collect(self._spool, origin_here(program))

    def _why_nothing_was_traced(self, program: str) -> str:
        """For a run that left neither a trace nor a problem."""
        if not recorder_library():
            return f"The recorder works only on Linux, not on {sys.platform}. Open an Nsight Systems export instead."
        if not self._driver:
            return "This machine has no NVIDIA driver. Run `gpuwhy doctor`."
        return f"{program} never initialized CUDA. If it should have, run `gpuwhy doctor`."


@contextmanager
def recorder(scans_kernels: bool = False) -> Iterator[Recorder]:
    spool = tempfile.mkdtemp(prefix="gpuwhy-")
    try:
        yield Recorder(Path(spool), {"GPUWHY_MODULES": "1"} if scans_kernels else {})
    finally:
        shutil.rmtree(spool, ignore_errors=True)  # a child that outlives the program may still be writing
