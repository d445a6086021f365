"""NVIDIA's disassembler as a second opinion."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from gpuwhy.binary.code import DamagedError, Image
from gpuwhy.binary.region import Region
from gpuwhy.binary.sass import COPY_INSTRUCTIONS
from gpuwhy.support.errors import GpuwhyError

_FUNCTION_OR_COPY = re.compile(rf"Function : (\S+)|\*/\s+(?:@\S+\s+)?({'|'.join(COPY_INSTRUCTIONS)})[. ]")


def find_tool(name: str) -> str | None:
    """Look for one of NVIDIA's programs on the PATH, in a toolkit, and in the installed wheels."""
    toolkit = os.environ.get("CUDA_HOME") or "/usr/local/cuda"
    folders = [os.environ.get("PATH", ""), f"{toolkit}/bin"]
    folders += [f"{site}/{inside}" for site in sys.path for inside in ("nvidia/cu13/bin", "triton/backends/nvidia/bin")]
    return shutil.which(name, path=os.pathsep.join(folders))


def _copies_by_function(listing: str) -> dict[str, Counter[str]]:
    """Count the asynchronous copies of each function in cuobjdump's listing."""
    copies: dict[str, Counter[str]] = {}
    current: Counter[str] = Counter()
    for function, instruction in _FUNCTION_OR_COPY.findall(listing):
        if function:
            current = copies.setdefault(function, Counter())
        else:
            current[COPY_INSTRUCTIONS[instruction].kind] += 1
    return copies


class CrossCheck:
    """A cross-check puts cuobjdump's counts in the place of gpuwhy's, and notes the functions where they differ."""

    def __init__(self) -> None:
        tool = find_tool("cuobjdump")
        disassembler = find_tool("nvdisasm")
        if not tool or not disassembler:
            raise GpuwhyError(
                "--cross-check needs cuobjdump. Run `pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm`."
            )
        self._tool = tool
        self._environment = {**os.environ, "NVDISASM_PATH": os.path.dirname(disassembler)}
        self.differences: list[str] = []

    def __call__(self, cubin: Region, image: Image) -> None:
        if not image.functions:
            return
        with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
            file = Path(folder, "image.cubin")
            file.write_bytes(cubin.read(0, cubin.size))
            done = subprocess.run([self._tool, "-sass", file], capture_output=True, env=self._environment, check=False)
        theirs = _copies_by_function(done.stdout.decode(errors="replace"))
        if done.returncode or theirs.keys() != image.functions.keys():
            raise DamagedError(f"cuobjdump cannot read its {image.arch} code")
        for name, ours in image.functions.items():
            if ours.copies is not None and ours.copies != theirs[name]:
                self.differences.append(f"{name} ({image.arch})")
            ours.copies = theirs[name]
