"""Reads the members of a static library, in the format of `ar`."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuwhy.binary.code import DamagedError
from gpuwhy.binary.region import Region
from gpuwhy.support import input_limits

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
# A member's header is text, with these fields among others.
_HEADER_BYTES = 60
_NAME = slice(0, 16)
_SIZE = slice(48, 58)
_HEADER_END = b"`\n"
_LONG_NAMES = b"//"  # This member holds the names that do not fit a header, which then has "/" and an offset.
_LONGEST_NAME = 255


class ArchiveMember(NamedTuple):
    name: str
    content: Region


def members(region: Region) -> Iterator[ArchiveMember]:
    """Yield the members of an archive. One that is cut off comes with what there is of it, before the error."""
    place = len(MAGIC)
    long_names = b""
    while place < region.size:
        header = region.read(place, _HEADER_BYTES)
        if not header.endswith(_HEADER_END) or not header[_SIZE].strip().isdigit():
            raise DamagedError("an archive's header is damaged")
        size = int(header[_SIZE])
        content = region.part(place + _HEADER_BYTES, size)
        name = header[_NAME].strip()
        if name == _LONG_NAMES:
            long_names = content.head(input_limits.RECORD_BYTES)
        elif name.startswith(b"/") and name[1:].isdigit():
            offset = int(name[1:])
            name = long_names[offset : offset + _LONGEST_NAME].partition(b"\n")[0]
        yield ArchiveMember(name.rstrip(b"/").decode(errors="replace"), content)
        if content.size < size:
            raise DamagedError("it is cut off")
        place += _HEADER_BYTES + size + size % 2  # Members start at even offsets.
