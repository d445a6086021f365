"""Scans the modules that a recorded program loaded. The trace gets the results, and the code is thrown away."""

from pathlib import Path

import numpy as np

from gpuwhy.binary.containers import Finder
from gpuwhy.binary.kernels import kernels_of
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import is_from_nvidia
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.tables.activities import Activities
from gpuwhy.trace.tables.kernel_copies import KernelCopies


def add_scanned_kernels(folder: Path, draft: Draft) -> None:
    finder, strings = Finder(), draft.strings
    for module in sorted(folder.glob("*.cubin")):
        finder.add_path(module)
    texts = strings.freeze()
    ran = {texts[name] for part in draft[Activities] for name in np.unique(part.mangled) if name != NULL}
    # The recorder leaves out NVIDIA's libraries, except where they are linked in or loaded eagerly.
    kernels = [k for k in kernels_of(finder.images) if k.mangled in ran and not is_from_nvidia(k.mangled)]
    counts = np.array([kernel.counts or (NULL,) * 3 for kernel in kernels]).reshape(-1, 3)
    draft.add(
        KernelCopies.of(
            mangled=strings.indexes([kernel.mangled for kernel in kernels]),
            arch=strings.indexes([str(kernel.arch) for kernel in kernels]),
            cp_async=counts[:, 0],
            bulk=counts[:, 1],
            tma=counts[:, 2],
            reason=strings.indexes([kernel.reason for kernel in kernels]),
        )
    )
