"""Where the recorder and CUPTI are on this machine."""

import os
import shutil
import sys
from pathlib import Path

_CUPTI_MAJORS = (13, 12)
_IN_SITE_PACKAGES = ("nvidia/cu13/lib", "nvidia/cuda_cupti/lib", "triton/backends/nvidia/lib/cupti")
_IN_PREFIX = ("extras/CUPTI/lib64", "lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu")


def recorder_library() -> Path | None:
    """None off Linux, where the build leaves it out."""
    from gpuwhy import _core

    library = Path(os.environ.get("GPUWHY_RECORDER") or Path(_core.__file__).with_name("libgpuwhy_recorder.so"))
    return library if library.exists() else None


def cupti_libraries(driver_major: int | None, program: str = "") -> list[Path]:
    """For a program that loads no CUPTI itself: its own environment's first, and none newer than the driver.

    Order matters, since a program that imports PyTorch later gets whichever copy was loaded first.
    """
    prefixes = [_prefix_of(program), os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")]
    sites = [site for prefix in prefixes if prefix for site in Path(prefix).glob("lib/python3*/site-packages")]
    sites += [Path(entry) for entry in sys.path if entry]
    prefixes += [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), _prefix_of("nvcc"), "/usr/local/cuda"]
    prefixes += [*map(str, sorted(Path("/usr/local").glob("cuda-*"), reverse=True)), "/usr"]

    folders = [Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep) if entry]
    folders += [site / folder for site in sites for folder in _IN_SITE_PACKAGES]
    folders += [Path(prefix, folder) for prefix in prefixes if prefix for folder in _IN_PREFIX]
    majors = [major for major in _CUPTI_MAJORS if driver_major is None or major <= driver_major]
    candidates = (folder.absolute() / f"libcupti.so.{major}" for folder in folders for major in majors)
    return list(dict.fromkeys(path for path in candidates if os.path.isfile(path)))


def _prefix_of(program: str) -> str | None:
    found = shutil.which(program) if program else None
    return str(Path(found).absolute().parent.parent) if found else None
