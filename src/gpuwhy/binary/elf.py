"""ELF's section table as whole columns. A cubin has thousands of sections, which pyelftools would parse one by one."""

import numpy as np

from gpuwhy.binary.code import DamagedError
from gpuwhy.binary.region import Region
from gpuwhy.support.input_limits import NAME_CHARACTERS

MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_CUDA_MACHINE = 190
_SECTION = np.dtype(
    [("name", "<u4"), ("type", "<u4"), ("flags", "<u8"), ("address", "<u8"), ("offset", "<u8"), ("size", "<u8")]
    + [(name, "<u4") for name in ("link", "info")]
    + [(name, "<u8") for name in ("alignment", "entry_size")]
)
_IN_FIRST_SECTION = 0xFFFF  # with very many sections, their count and the names' index move there
_NAME_REUSE = 16


def is_cubin(head: bytes) -> bool:
    return head.startswith(MAGIC) and int.from_bytes(head[18:20], "little") == _CUDA_MACHINE


def texts_at(table: bytes, offsets: list[int]) -> list[str]:
    texts, room = [], _NAME_REUSE * len(table) + NAME_CHARACTERS
    for offset in offsets:
        end = table.find(b"\0", offset, offset + NAME_CHARACTERS)
        if end < 0 or (room := room - (end - offset)) < 0:
            raise DamagedError("its names are damaged")
        texts.append(table[offset:end].decode(errors="replace"))
    return texts


class Elf:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.abi_version, table, self.flags, count, names = region.unpack("<8xB31xQI8xHH", 0)
        if table and (not count or names == _IN_FIRST_SECTION):
            first = np.frombuffer(region.read(table, _SECTION.itemsize), _SECTION)[0]
            count, names = count or int(first["size"]), int(first["link"]) if names == _IN_FIRST_SECTION else names
        self.sections = np.frombuffer(region.read(table, count * _SECTION.itemsize), _SECTION)
        self.end = table + self.sections.nbytes
        self._places = list(zip(self.sections["offset"].tolist(), self.sections["size"].tolist(), strict=True))
        self.names = texts_at(self.content(names), self.sections["name"].tolist()) if count else []

    def content(self, section: int) -> bytes:
        if section >= len(self._places):
            raise DamagedError("its sections are damaged")
        return self.region.read(*self._places[section])

    def named(self, name: str) -> bytes:
        return self.content(self.names.index(name)) if name in self.names else b""
