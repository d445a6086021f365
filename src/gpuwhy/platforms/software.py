"""Decides what language a traced program is written in, and which GPU libraries it uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuwhy.columns.arrays import distinct
from gpuwhy.platforms.names import is_python, program_name
from gpuwhy.trace.model import Origin, Trace
from gpuwhy.trace.tables.frames import Frames, Language

TORCH = "torch"
CUPY = "cupy"
# A library is known by the names of its kernels. Advice is in the terms of the first that a program uses.
_KERNELS = {
    TORCH: re.compile(r"(?<![\w:])at::"),  # This is the namespace `at` itself, and not `heat` or `units::at`.
    CUPY: re.compile(r"^cupy_"),
}


@dataclass(frozen=True)
class Software:
    """This is what a program is made of, as far as its trace shows."""

    language: Language
    libraries: tuple[str, ...]

    def is_data_loader(self, annotation: str) -> bool:
        """Tell whether a range is a wait for PyTorch's DataLoader, as in "enumerate(DataLoader)#...__next__"."""
        return TORCH in self.libraries and "DataLoader" in annotation


def with_command(origin: Origin, command: Sequence[str]) -> Origin:
    """Note what a program's command line tells of it. The arguments are not kept, since they can hold secrets."""
    if not command:
        return origin
    return replace(origin, program=program_name(command), started_by_python=is_python(command[0]))


def software_of(trace: Trace) -> Software:
    origin = trace.origin
    kernels = [trace.strings[name] for name in distinct(trace.activities.name)]
    libraries = tuple(
        library
        for library, pattern in _KERNELS.items()
        if library == origin.tracer.library or any(map(pattern.search, kernels))
    )
    # Some files say only the name of the process, or of its script.
    has_python_name = is_python(origin.program) or origin.program.endswith(".py")
    has_python_frames = (trace[Frames].language == Language.PYTHON).any()
    in_python = origin.started_by_python or has_python_name or has_python_frames or libraries
    return Software(Language.PYTHON if in_python else Language.NATIVE, libraries)
