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

from gpuwhy.binary import archive, elf, fatbin
from gpuwhy.binary.code import DamagedError, Image
from gpuwhy.binary.cubin import read_cubin
from gpuwhy.binary.ptx import is_ptx, read_ptx
from gpuwhy.binary.region import Region
from gpuwhy.support import input_limits

HEAD_BYTES = 8192  # This much of a file tells its format. PTX can begin with a long comment.
_ZIP = b"PK\x03\x04"
_HOST_FORMATS = (b"\x7fELF", b"MZ", b"\x64\x86", b"\xcf\xfa\xed\xfe")  # These begin ELF, PE, COFF and Mach-O.
_FATBIN_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
# The licence of these libraries forbids taking them apart. native/recorder/modules.cpp has the same list.
_NVIDIA_LIBRARY = re.compile(
    r"lib(cublas|cudnn|cufft|curand|cusolver|cusparse|cutensor|nccl|npp|nvinfer|nvjpeg|nvshmem)"
)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, ValueError, EOFError, OSError)


def may_hold_code(head: bytes) -> bool:
    """Tell by a file's first HEAD_BYTES whether it is in a format that can hold device code."""
    return head.startswith((*_HOST_FORMATS, archive.MAGIC, archive.THIN_MAGIC, _ZIP, fatbin.SIGNATURE)) or is_ptx(head)


class Finder:
    """A finder collects the images in the paths that it is given. It notes damage in `problems`, and goes on.

    `inspect` is called with each cubin and the image that was read from it.
    """

    def __init__(self, inspect: Callable[[Region, Image], None] | None = None) -> None:
        self.images: list[Image] = []
        self.problems: list[str] = []
        self.skipped: list[str] = []
        self._inspect = inspect

    def add_path(self, path: Path) -> None:
        """Add a file, or all files under a folder. In a folder or a zip, NVIDIA's libraries go into `skipped`."""
        if not path.is_dir():
            with path.open("rb") as file:
                self._add(Region(file, 0, file.seek(0, os.SEEK_END)), str(path), depth=0)
            return
        for folder, subfolders, names in os.walk(path, onerror=lambda error: self.problems.append(str(error))):
            subfolders.sort()
            for name in sorted(names):
                self._add_from_folder(Path(folder, name))

    def _add_from_folder(self, path: Path) -> None:
        # A link to a file in the same folder, as libraries have, would only repeat that file.
        is_alias = path.is_symlink() and path.resolve().parent == path.parent.resolve()
        if not path.is_file() or is_alias:
            return
        if _is_nvidia_library(str(path)):
            self.skipped.append(str(path))
            return
        try:
            self.add_path(path)
        except OSError as error:
            self.problems.append(f"{path}: {error.strerror}")

    @contextmanager
    def _noting_damage(self, source: str) -> Iterator[None]:
        try:
            yield
        except DamagedError as error:
            self.problems.append(f"{source}: {error}")

    def _add(self, region: Region, source: str, depth: int) -> None:
        """Add a region by its format. `source` names it to the user, and `depth` counts the containers around it."""
        head = region.head(HEAD_BYTES)
        with self._noting_damage(source):
            if depth > input_limits.CONTAINERS:
                raise DamagedError("it is packed too many times over")
            if elf.is_cubin(head):
                self._add_cubin(region, source)
            elif head.startswith(fatbin.SIGNATURE):
                self._add_fatbins(region, source)
            elif head.startswith(archive.MAGIC):
                for member in archive.members(region):
                    self._add(member.content, f"{source}({member.name})", depth + 1)
            elif head.startswith(archive.THIN_MAGIC):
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
        """Add the fatbins that lie one after another in a region, with zeros between them."""
        place = 0
        while piece := region.part(place).head(HEAD_BYTES):
            zeros = len(piece) - len(piece.lstrip(b"\0"))
            place += zeros
            if zeros < len(piece):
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
                sections = [host.sections[index] for index, name in enumerate(host.names) if name in _FATBIN_SECTIONS]
        for section in sections[: len(_FATBIN_SECTIONS)]:  # Only a damaged file has a name twice.
            offset, size = int(section["offset"]), int(section["size"])
            with self._noting_damage(source):
                self._add_fatbins(region.part(offset, size), source)
                if offset + size > region.size:
                    raise DamagedError("it is cut off")
        if not sections:
            self._search(region, source)

    def _search(self, region: Region, source: str) -> None:
        """Find images by their magic, in Windows' formats, in a file without its section table, or among data."""
        searched_until = 1  # The magic at 0 is the host file's own.
        for place in region.occurrences(fatbin.MAGIC, elf.MAGIC):
            if place < searched_until:
                continue
            found = region.part(place)
            if found.head(len(fatbin.MAGIC)) == fatbin.MAGIC:
                with self._noting_damage(source):
                    searched_until = place + fatbin.size_of(found)
                    self._add_fatbin(found, source)
            elif elf.is_cubin(found.head(elf.IDENTIFYING_BYTES)):
                with suppress(DamagedError):  # A compiler's own data can begin like a cubin.
                    size = elf.Elf(found).end
                    searched_until = place + size
                    self._add_cubin(found.part(0, size), source)

    def _add_zip(self, region: Region, source: str, depth: int) -> None:
        if region.start:
            raise DamagedError("a zip inside an archive is not opened")
        try:
            with zipfile.ZipFile(region.file) as zipped:
                self._add_zip_members(zipped, input_limits.unpacked_limit(region.size), source, depth)
        except _ZIP_ERRORS as error:
            raise DamagedError("it is a damaged or cut-off zip") from error

    def _add_zip_members(self, zipped: zipfile.ZipFile, room: int, source: str, depth: int) -> None:
        """Unpack and add, one at a time, the members that may hold code. Together they may take `room` bytes."""
        for member in zipped.infolist():
            with zipped.open(member) as content:
                head = content.read(HEAD_BYTES)
                if not may_hold_code(head):
                    continue
                if _is_nvidia_library(member.filename):
                    self.skipped.append(member.filename)
                    continue
                room -= member.file_size
                if room < 0:
                    raise DamagedError("it unpacks to far more than any wheel of its size")
                with tempfile.TemporaryFile() as copy:
                    copy.write(head)
                    shutil.copyfileobj(content, copy)
                    self._add(Region(copy, 0, copy.tell()), f"{source}/{member.filename}", depth + 1)


def _is_nvidia_library(path: str) -> bool:
    return _NVIDIA_LIBRARY.match(os.path.basename(path)) is not None
