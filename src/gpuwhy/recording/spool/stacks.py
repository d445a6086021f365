"""From the recorder's stacks to the line of the user's own code in each."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gpuwhy.platforms.names import bare_kernel
from gpuwhy.platforms.source_files import FRAMEWORK, ownership

_PACKAGE = str(Path(__file__).parents[2]) + os.sep
_FOREIGN_MODULE = re.compile(
    r"(site|dist)-packages/|/lib(cu|nv|nccl|npp|c\.|c-|stdc\+\+|gcc_s|pthread|gomp|python|ffi|[at]san|\w*recorder)[^/]*$"
    r"|/python[\d.]*$|/ld-linux"
)
_FOREIGN_FILE = re.compile(r"^/usr/(lib|include)/|/include/(crt|cuda|cccl|cub|thrust|c\+\+)|\.stub\.c$|tmpxft_")
_FOREIGN_FUNCTION = re.compile(r"_*(cuda|cu)[A-Z]|libcudart|_+(wrapper__)?device_stub|_start$|\?\?")
_STUB = "device_stub"
_RESOLVING_SECONDS = 60


class _Frame(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        if not self.line:
            return f"{self.function}()"
        file = Path(self.file)
        shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file.name
        return f"{shown}:{self.line}" + f" in {self.function}" * (self.function != "<module>")


def own_lines(stacks: Iterable[str]) -> dict[str, str | None]:
    """As "train.py:42 in step". Native code without debug information gives only its function."""
    frames = {stack: [line.split("\t") for line in stack.split("\n")] for stack in stacks}
    native = {
        stack: [(f[0], int(f[1])) for f in parts if len(f) == 2 and f[1].isdigit()] for stack, parts in frames.items()
    }
    resolved = _resolved(address for addresses in native.values() for address in addresses)
    lines = {}
    for stack, parts in frames.items():
        python = [_Frame(f[0], int(f[1]), f[2]) for f in parts if len(f) == 3 and f[1].isdigit()]
        own = _own_python(python) or _own_native([f for address in native[stack] for f in resolved.get(address, [])])
        lines[stack] = str(own) if own else None
    return lines


def _own_python(frames: list[_Frame]) -> _Frame | None:
    """A program that is itself installed has no file of the user's, so then any but a framework's will do."""
    outside = [frame for frame in frames if not frame.file.startswith(_PACKAGE) and ownership(frame.file) != FRAMEWORK]
    # The script that starts an installed program is the same for every call.
    useful = [frame for frame in outside if Path(frame.file).parent.name != "bin" or frame.file.endswith(".py")]
    # "<string>" is the text after `python -c`, but also any code that a library generates.
    return min(useful, key=lambda frame: (ownership(frame.file), frame.file == "<string>"), default=None)


def _own_native(frames: list[_Frame]) -> _Frame | None:
    stub = ""
    for frame in frames:
        name = bare_kernel(frame.function)
        # nvcc launches through a stub and a host function with the kernel's name, whose line is the kernel's.
        is_kernel = f"{len(name)}{name}" in stub or f"_{name}<" in stub
        if not (is_kernel or _FOREIGN_FUNCTION.match(name) or _FOREIGN_FILE.search(frame.file)):
            return frame._replace(function="a lambda" if name == "operator" or "{lambda" in frame.function else name)
        stub += frame.function * (_STUB in frame.function)
    return None


def _resolved(addresses: Iterable[tuple[str, int]]) -> dict[tuple[str, int], list[_Frame]]:
    """Inlined functions make several frames of one address, innermost first."""
    by_module: dict[str, set[int]] = defaultdict(set)
    for module, address in addresses:
        if not _FOREIGN_MODULE.search(module) and os.path.isfile(module):
            by_module[module].add(address)
    found: dict[tuple[str, int], list[_Frame]] = {}
    for module, wanted in by_module.items() if shutil.which("addr2line") else ():
        command = ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", f"--exe={module}"]
        try:
            done = subprocess.run(
                command, input="\n".join(map(hex, wanted)).encode(), capture_output=True, timeout=_RESOLVING_SECONDS
            )
        except subprocess.TimeoutExpired:
            continue
        for entry in re.split(r"^(?=0x[0-9a-f]+$)", done.stdout.decode(errors="replace"), flags=re.M)[1:]:
            head, *lines = entry.splitlines()
            places = [re.match(r"(.*):(\d*)", place) for place in lines[1::2]]
            found[module, int(head, 16)] = [
                _Frame(place[1], int(place[2] or 0), function)
                for function, place in zip(lines[::2], places, strict=False)
                if place
            ]
    return found
