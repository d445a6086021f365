import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a program of this folder, unless the folder GPUWHY_COMPILED has it already."""
    folder = Path(os.environ.get("GPUWHY_COMPILED") or tmp_path_factory.mktemp("programs"))

    def compile_once(name):
        if not (folder / name).exists():
            source = Path(__file__).with_name(f"{name}.cu")
            flags = ["-O2", "-g", "-arch=native", "-std=c++17", "-lcuda"]
            subprocess.run(["nvcc", source, *flags, "-o", folder / name], check=True)
        return folder / name

    return compile_once
