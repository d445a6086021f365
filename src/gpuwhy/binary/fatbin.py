"""NVIDIA's container for one program's images. Its layout is observed, not documented."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuwhy.binary.code import IMAGE_BYTES, DamagedError
from gpuwhy.binary.region import Region

MAGIC = b"\x50\xed\x55\xba\x01\x00\x10\x00"  # with version 1 and a header of 16 bytes
PTX, CUBIN, LTO = 1, 2, 8
_ENTRY = "<H2xIQI8xI8xQ"
_SHORTEST_ENTRY = 48
_LZ4, _ZSTD, _OTHER_COMPRESSION = 0x2000, 0x8000, 0x1000
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_MOST_SHRINKING = 2000


@dataclass(frozen=True)
class Entry:
    kind: int
    sm: int
    flags: int
    header: Region
    payload: Region
    packed_size: int

    @property
    def suffix(self) -> str:
        return next((suffix for flag, suffix in _SUFFIXES.items() if self.flags & flag), "")

    def content(self) -> bytes:
        if self.flags & _OTHER_COMPRESSION:
            raise DamagedError("an image is compressed in a way that gpuwhy does not know")
        if not self.flags & (_LZ4 | _ZSTD):
            return self.payload.read(0, self.payload.size)
        (size,) = self.header.unpack("<Q", 56)
        if size > min(IMAGE_BYTES, _MOST_SHRINKING * self.packed_size):
            raise DamagedError(f"an image claims to unpack to {size:,} bytes")
        import pyarrow as pa

        try:
            packed, codec = self.payload.read(0, self.packed_size), "zstd" if self.flags & _ZSTD else "lz4_raw"
            content: bytes = pa.decompress(packed, size, codec, asbytes=True)
        except (OSError, pa.ArrowException) as error:
            raise DamagedError("an image does not decompress") from error
        return content


def size_of(region: Region) -> int:
    if region.head(len(MAGIC)) != MAGIC:
        raise DamagedError("a fatbin's header is damaged")
    return 16 + int(region.unpack("<Q", 8)[0])


def entries(region: Region) -> Iterator[Entry]:
    """Those that are whole come before any error."""
    place, end = 16, size_of(region)
    while place < end:
        kind, header, payload, packed, sm, flags = region.unpack(_ENTRY, place)
        if header < _SHORTEST_ENTRY or place + header + payload > end:
            raise DamagedError("a fatbin's entry is damaged")
        if place + header + payload > region.size:
            raise DamagedError("it is cut off")
        yield Entry(kind, sm, flags, region.part(place, header), region.part(place + header, payload), packed)
        place += header + payload
