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
    """On the PATH, in a toolkit, or from NVIDIA's wheels."""
    folders = [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME') or '/usr/local/cuda'}/bin"]
    folders += [f"{site}/{inside}" for site in sys.path for inside in ("nvidia/cu13/bin", "triton/backends/nvidia/bin")]
    return shutil.which(name, path=os.pathsep.join(folders))


class CrossCheck:
    """Puts cuobjdump's counts in the place of gpuwhy's, and keeps the names of the functions where they differ."""

    def __init__(self) -> None:
        tool, disassembler = find_tool("cuobjdump"), find_tool("nvdisasm")
        if not tool or not disassembler:
            raise GpuwhyError(
                "--cross-check needs cuobjdump. Run `pip install nvidia-cuda-cuobjdump nvidia-cuda-nvdisasm`."
            )
        self._tool, self._environment = tool, {**os.environ, "NVDISASM_PATH": os.path.dirname(disassembler)}
        self.differences: list[str] = []

    def __call__(self, cubin: Region, image: Image) -> None:
        if not image.functions:
            return
        with tempfile.TemporaryDirectory(prefix="gpuwhy-") as folder:
            file = Path(folder, "image.cubin")
            file.write_bytes(cubin.read(0, cubin.size))
            done = subprocess.run([self._tool, "-sass", file], capture_output=True, env=self._environment, check=False)
        theirs: dict[str, Counter[str]] = {}
        current: Counter[str] = Counter()
        for function, instruction in _FUNCTION_OR_COPY.findall(done.stdout.decode(errors="replace")):
            if function:
                current = theirs.setdefault(function, Counter())
            else:
                current[COPY_INSTRUCTIONS[instruction][1]] += 1
        if done.returncode or theirs.keys() != image.functions.keys():
            raise DamagedError(f"cuobjdump cannot read its {image.arch} code")
        for name, ours in image.functions.items():
            if ours.copies is not None and ours.copies != theirs[name]:
                self.differences.append(f"{name} ({image.arch})")
            ours.copies = theirs[name]
