"""A part of an open file, read on demand, so that memory follows the largest image and not the file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from gpuwhy.binary.code import IMAGE_BYTES, DamagedError

_SEARCH_BYTES = 4 << 20


@dataclass(frozen=True)
class Region:
    """A region is a stretch of an open file. Offsets count from its start, and reading past its end is damage."""

    file: IO[bytes]
    start: int
    size: int

    def part(self, offset: int, size: int | None = None) -> "Region":
        """Return as much of a part as lies within the region. Without a size, the part reaches to the end."""
        offset = min(offset, self.size)
        rest = self.size - offset
        return Region(self.file, self.start + offset, rest if size is None else min(size, rest))

    def head(self, size: int) -> bytes:
        return self.read(0, min(size, self.size))

    def read(self, offset: int, size: int) -> bytes:
        if offset + size > self.size:
            raise DamagedError("it is cut off")
        if size > IMAGE_BYTES:
            raise DamagedError(f"it claims an image of over {IMAGE_BYTES >> 30} GiB")
        self.file.seek(self.start + offset)
        return self.file.read(size)

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def occurrences(self, *needles: bytes) -> Iterator[int]:
        """Yield in rising order each offset at which one of the needles begins."""
        overlap = max(map(len, needles))  # A needle can lie across the end of a block.
        for block in range(0, self.size, _SEARCH_BYTES):
            data = self.part(block).head(_SEARCH_BYTES + overlap)
            found = []
            for needle in needles:
                place = data.find(needle)
                while 0 <= place < _SEARCH_BYTES:
                    found.append(block + place)
                    place = data.find(needle, place + 1)
            yield from sorted(found)
