"""NVIDIA's container for one program's images. Its layout is observed, not documented."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpuwhy.binary.code import IMAGE_BYTES, DamagedError
from gpuwhy.binary.region import Region

SIGNATURE = b"\x50\xed\x55\xba"
MAGIC = SIGNATURE + b"\x01\x00\x10\x00"  # The signature is followed by the version, 1, and the size of the header.
_HEADER_BYTES = 16
# These are the kinds of entry.
PTX = 1
CUBIN = 2
LTO = 8
_ENTRY = "<H2xIQI8xI8xQ"  # These are the kind, the sizes of header, payload and packed content, the SM and the flags.
_SHORTEST_ENTRY = 48
_UNPACKED_SIZE_OFFSET = 56
# These are bits of an entry's flags.
_OTHER_COMPRESSION = 0x1000
_LZ4 = 0x2000
_ZSTD = 0x8000
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
# Unpacking allocates whatever size an entry claims. The judgement is that no real code shrinks by more than this.
_MOST_SHRINKING = 2000


@dataclass(frozen=True)
class FatbinEntry:
    """An entry of a fatbin holds one image, which may be compressed."""

    kind: int
    sm: int
    flags: int
    header: Region
    payload: Region
    packed_size: int

    @property
    def suffix(self) -> str:
        """This is the suffix of the image's architecture, as in sm_90a."""
        return next((suffix for flag, suffix in _SUFFIXES.items() if self.flags & flag), "")

    def content(self) -> bytes:
        """Return the image, unpacked."""
        if self.flags & _OTHER_COMPRESSION:
            raise DamagedError("an image is compressed in a way that gpuwhy does not know")
        if not self.flags & (_LZ4 | _ZSTD):
            return self.payload.read(0, self.payload.size)
        (size,) = self.header.unpack("<Q", _UNPACKED_SIZE_OFFSET)
        if size > min(IMAGE_BYTES, _MOST_SHRINKING * self.packed_size):
            raise DamagedError(f"an image claims to unpack to {size:,} bytes")
        import pyarrow as pa

        codec = "zstd" if self.flags & _ZSTD else "lz4_raw"
        try:
            content: bytes = pa.decompress(self.payload.read(0, self.packed_size), size, codec, asbytes=True)
        except (OSError, pa.ArrowException) as error:
            raise DamagedError("an image does not decompress") from error
        return content


def size_of(region: Region) -> int:
    """Return the size that the fatbin at the start of a region claims, with its header."""
    if region.head(len(MAGIC)) != MAGIC:
        raise DamagedError("a fatbin's header is damaged")
    (entries_size,) = region.unpack("<Q", len(MAGIC))
    return _HEADER_BYTES + int(entries_size)


def entries(region: Region) -> Iterator[FatbinEntry]:
    """Yield the entries of the fatbin at the start of a region. The whole ones come before any error."""
    fatbin_end = size_of(region)
    place = _HEADER_BYTES
    while place < fatbin_end:
        kind, header_size, payload_size, packed_size, sm, flags = region.unpack(_ENTRY, place)
        entry_end = place + header_size + payload_size
        if header_size < _SHORTEST_ENTRY or entry_end > fatbin_end:
            raise DamagedError("a fatbin's entry is damaged")
        if entry_end > region.size:
            raise DamagedError("it is cut off")
        header = region.part(place, header_size)
        payload = region.part(place + header_size, payload_size)
        yield FatbinEntry(kind, sm, flags, header, payload, packed_size)
        place = entry_end
