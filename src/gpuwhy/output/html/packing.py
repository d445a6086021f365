"""Integer columns as text that is small, and quick for assets/unpack.js to read."""

import base64
import zlib
from typing import TypedDict

import numpy as np

from gpuwhy.columns.arrays import Array

_LEVEL = 3


class EncodedColumn(TypedDict):
    """Deflated byte planes, lowest first, of each value less `base`; with `steps`, of the differences."""

    length: int
    base: int
    planes: int
    steps: bool
    data: str


def pack(values: Array, steps: bool = False) -> EncodedColumn:
    values = values.astype(np.int64)
    values = np.diff(values, prepend=0) if steps else values
    base = int(values.min()) if len(values) else 0
    planes = ((int(values.max(initial=base)) - base).bit_length() + 7) // 8
    data = (values - base).astype("<u8").view(np.uint8).reshape(-1, 8)[:, :planes].T.tobytes()
    text = base64.b64encode(zlib.compress(data, _LEVEL)).decode()
    return {"length": len(values), "base": base, "planes": planes, "steps": steps, "data": text}
