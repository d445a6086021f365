"""A cubin's functions, and who calls whom."""

import re

import numpy as np

from gpuwhy.binary import sass
from gpuwhy.binary.code import ASYNC_COPY_SINCE, Arch, DamagedError, Function, Image
from gpuwhy.binary.elf import Elf, texts_at
from gpuwhy.binary.region import Region
from gpuwhy.columns.arrays import Array

_SYMBOL = np.dtype([("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("place", "V16")])
_FUNCTION, _ENTRY = 2, 0x10
_TEXT = ".text."
_RELOCATION_WORDS = {".rel": 4, ".rela": 6}
_DIRECT_CALLS, _ADDRESSES, _INDIRECT_CALLERS, _POSSIBLE_TARGETS = -1, -2, -3, -4  # the parts of .nv.callgraph
_SM_IN_SECOND_BYTE_SINCE = 8  # ELF's ABI version


def read_cubin(region: Region, suffix: str = "") -> Image:
    elf = Elf(region)
    is_recent = elf.abi_version >= _SM_IN_SECOND_BYTE_SINCE
    sm = (elf.flags >> 8 if is_recent else elf.flags) & 0xFF
    written_for = int.from_bytes(elf.named(".note.nv.cuinfo")[26:28], "little") if is_recent else elf.flags >> 16 & 0xFF
    stated = re.search(rb"-arch[ =]sm_\d+([af])\b", elf.named(".note.nv.tkinfo"))

    table = elf.named(".symtab")
    symbols = np.frombuffer(table, _SYMBOL, len(table) // _SYMBOL.itemsize)
    rows = np.flatnonzero(symbols["info"] & 0xF == _FUNCTION)
    names = dict(zip(rows.tolist(), texts_at(elf.named(".strtab"), symbols["name"][rows].tolist()), strict=True))
    kernels = {names[row] for row in rows[symbols["other"][rows] & _ENTRY != 0].tolist()}

    sections = {name[len(_TEXT) :]: index for index, name in enumerate(elf.names) if name.startswith(_TEXT)}
    defined = {names[row] for row in rows[symbols["section"][rows] != 0].tolist()}
    if not table or (kernels & defined) - sections.keys() or sections.keys() - defined:
        raise DamagedError("a cubin's symbols do not match its code")
    functions = {name: Function(name, name in kernels) for name in sections}
    if sm in sass.KNOWN_ENCODINGS:
        if sum(elf.sections["size"][list(sections.values())].tolist()) > region.size:
            raise DamagedError("a cubin claims more code than it holds")
        code = [elf.content(index) for index in sections.values()]
        if any(len(part) % sass.INSTRUCTION_BYTES for part in code):
            raise DamagedError("a cubin's code is damaged")
        sass.read_instructions(list(functions.values()), code, sm)
    elif not 0 < sm < ASYNC_COPY_SINCE:  # older chips have no such instruction, whatever their encoding
        for function in functions.values():
            function.copies = None
    _add_calls(elf, functions, names)
    return Image(Arch(False, sm, suffix or (stated[1].decode() if stated else "")), written_for or sm, functions)


def _words(data: bytes, width: int) -> Array:
    return np.frombuffer(data, "<i4", len(data) // (4 * width) * width).reshape(-1, width)


def _add_calls(elf: Elf, functions: dict[str, Function], names: dict[int, str]) -> None:
    part = _DIRECT_CALLS
    for caller, callee in _words(elf.named(".nv.callgraph"), 2).tolist():
        if callee < 0:
            part = callee
        elif function := functions.get(names.get(caller, "")):
            function.address_is_taken |= part == _ADDRESSES
            function.calls_indirectly = part == _INDIRECT_CALLERS
            if part in (_DIRECT_CALLS, _POSSIBLE_TARGETS) and callee in names:
                function.callees.add(names[callee])
    # Older cubins have no call graph, and a function whose address is taken shows only here.
    room = elf.region.size
    for index, section in enumerate(elf.names):
        kind, _, name = section.partition(_TEXT)
        if kind in _RELOCATION_WORDS and name in functions and (content := elf.content(index)):
            if (room := room - len(content)) < 0:
                raise DamagedError("a cubin's relocations are damaged")
            symbols = _words(content, _RELOCATION_WORDS[kind])[:, 3].tolist()
            functions[name].callees.update(names[symbol] for symbol in symbols if symbol in names)
