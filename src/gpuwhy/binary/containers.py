"""Finds the images in executables, libraries, objects, archives, wheels and folders."""

import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gpuwhy.binary import elf, fatbin
from gpuwhy.binary.code import DamagedError, Image
from gpuwhy.binary.cubin import read_cubin
from gpuwhy.binary.ptx import is_ptx, read_ptx
from gpuwhy.binary.region import Region
from gpuwhy.support import input_limits

HEAD_BYTES = 8192
_ARCHIVE, _THIN_ARCHIVE, _ZIP = b"!<arch>\n", b"!<thin>\n", b"PK\x03\x04"
_HOST_FORMATS = (b"\x7fELF", b"MZ", b"\x64\x86", b"\xcf\xfa\xed\xfe")
_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_MEMBER_HEADER = 60
# Their licence forbids taking them apart. native/recorder/modules.cpp has the same list.
_NVIDIA_LIBRARY = re.compile(
    r"lib(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvinfer|nvjpeg|nvshmem)"
)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, ValueError, EOFError, OSError)


def may_hold_code(head: bytes) -> bool:
    return head.startswith((*_HOST_FORMATS, _ARCHIVE, _THIN_ARCHIVE, _ZIP, fatbin.MAGIC[:4])) or is_ptx(head)


class Finder:
    """`inspect` is shown each cubin with what was read from it."""

    def __init__(self, inspect: Callable[[Region, Image], None] | None = None) -> None:
        self.images: list[Image] = []
        self.problems: list[str] = []
        self.skipped: list[str] = []
        self._inspect = inspect

    def add_path(self, path: Path) -> None:
        if not path.is_dir():
            with path.open("rb") as file:
                self._add(Region(file, 0, file.seek(0, os.SEEK_END)), str(path), 0)
            return
        for folder, folders, names in os.walk(path, onerror=lambda error: self.problems.append(str(error))):
            folders.sort()
            for member in (Path(folder, name) for name in sorted(names)):
                # A link to a file in the same folder, as libraries have, would only repeat it.
                is_alias = member.is_symlink() and member.resolve().parent == member.parent.resolve()
                if member.is_file() and not is_alias and not self._skips(str(member)):
                    try:
                        self.add_path(member)
                    except OSError as error:
                        self.problems.append(f"{member}: {error.strerror}")

    def _skips(self, name: str) -> bool:
        if is_nvidias := _NVIDIA_LIBRARY.match(os.path.basename(name)):
            self.skipped.append(name)
        return bool(is_nvidias)

    @contextmanager
    def _noting_damage(self, source: str) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.problems.append(f"{source}: {error}")

    def _add(self, region: Region, source: str, depth: int) -> None:
        head = region.head(HEAD_BYTES)
        with self._noting_damage(source):
            if depth > input_limits.CONTAINERS:
                raise DamagedError("it is packed too many times over")
            if elf.is_cubin(head):
                self._add_cubin(region, source)
            elif head.startswith(fatbin.MAGIC[:4]):
                self._add_fatbins(region, source)
            elif head.startswith(_ARCHIVE):
                self._add_archive(region, source, depth)
            elif head.startswith(_THIN_ARCHIVE):
                raise DamagedError("a thin archive holds no code; scan its objects")
            elif head.startswith(_ZIP):
                self._add_zip(region, source, depth)
            elif head.startswith(_HOST_FORMATS):
                self._add_host_file(region, source)
            elif is_ptx(head):
                self._keep(read_ptx(region.read(0, region.size)), source)

    def _keep(self, image: Image, source: str) -> None:
        image.source = source
        self.images.append(image)

    def _add_cubin(self, region: Region, source: str, suffix: str = "") -> None:
        image = read_cubin(region, suffix)
        if self._inspect:
            self._inspect(region, image)
        self._keep(image, source)

    def _add_fatbins(self, region: Region, source: str) -> None:
        """One after another, with zeros between them."""
        place = 0
        while piece := region.part(place).head(HEAD_BYTES):
            place += len(piece) - len(rest := piece.lstrip(b"\0"))
            if rest:
                self._add_fatbin(region.part(place), source)
                place += fatbin.size_of(region.part(place))

    def _add_fatbin(self, region: Region, source: str) -> None:
        kinds = set()
        for entry in fatbin.entries(region):
            kinds.add(entry.kind)
            with self._noting_damage(source):
                if entry.kind == fatbin.PTX:
                    self._keep(read_ptx(entry.content()), source)
                elif entry.kind == fatbin.CUBIN:
                    content = entry.content()
                    if not elf.is_cubin(content):
                        raise DamagedError("a cubin's header is damaged")
                    self._add_cubin(Region(io.BytesIO(content), 0, len(content)), source, entry.suffix)
        if kinds and not kinds & {fatbin.PTX, fatbin.CUBIN}:
            what = "code for link-time optimization; scan the linked program" if fatbin.LTO in kinds else "unknown code"
            self.problems.append(f"{source}: a fatbin holds only {what}")

    def _add_host_file(self, region: Region, source: str) -> None:
        sections = []
        with self._noting_damage(source):
            if region.head(len(elf.MAGIC)) == elf.MAGIC:
                host = elf.Elf(region)
                sections = [host.sections[index] for index, name in enumerate(host.names) if name in _SECTIONS]
        for section in sections[: len(_SECTIONS)]:
            with self._noting_damage(source):
                self._add_fatbins(region.part(int(section["offset"]), int(section["size"])), source)
                if int(section["offset"]) + int(section["size"]) > region.size:
                    raise DamagedError("it is cut off")
        if not sections:
            self._search(region, source)

    def _search(self, region: Region, source: str) -> None:
        """For Windows' formats, files that have lost their section table, and images embedded as data."""
        reached = 1
        for place in region.occurrences(fatbin.MAGIC, elf.MAGIC):
            found = region.part(place)
            if place >= reached and found.head(len(fatbin.MAGIC)) == fatbin.MAGIC:
                with self._noting_damage(source):
                    reached = place + fatbin.size_of(found)
                    self._add_fatbin(found, source)
            elif place >= reached and elf.is_cubin(found.head(20)):
                with suppress(DamagedError):  # a compiler's own data can begin like one
                    reached = place + elf.Elf(found).end
                    self._add_cubin(found.part(0, reached - place), source)

    def _add_archive(self, region: Region, source: str, depth: int) -> None:
        place, long_names = len(_ARCHIVE), b""
        while place < region.size:
            header = region.read(place, _MEMBER_HEADER)
            if not header.endswith(b"`\n") or not header[48:58].strip().isdigit():
                raise DamagedError("an archive's header is damaged")
            name, size = header[:16].strip(), int(header[48:58])
            member = region.part(place + _MEMBER_HEADER, size)
            if name == b"//":
                long_names = member.head(input_limits.RECORD_BYTES)
            elif name[:1] == b"/" and name[1:].isdigit():
                name = long_names[int(name[1:]) :][:255].split(b"\n")[0]
            self._add(member, f"{source}({name.rstrip(b'/').decode(errors='replace')})", depth + 1)
            if member.size < size:
                raise DamagedError("it is cut off")
            place += _MEMBER_HEADER + size + size % 2

    def _add_zip(self, region: Region, source: str, depth: int) -> None:
        if region.start:
            raise DamagedError("a zip inside an archive is not opened")
        room = input_limits.unpacked_limit(region.size)
        try:
            with zipfile.ZipFile(region.file) as archive:
                for member in archive.infolist():
                    with archive.open(member) as content:
                        if not may_hold_code(head := content.read(HEAD_BYTES)) or self._skips(member.filename):
                            continue
                        if (room := room - member.file_size) < 0:
                            raise DamagedError("it unpacks to far more than any wheel of its size")
                        with tempfile.TemporaryFile() as copy:
                            copy.write(head)
                            shutil.copyfileobj(content, copy)
                            self._add(Region(copy, 0, copy.tell()), f"{source}/{member.filename}", depth + 1)
        except _ZIP_ERRORS as error:
            raise DamagedError("it is a damaged or cut-off zip") from error
