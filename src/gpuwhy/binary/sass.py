"""Reads what matters from machine code without a disassembler.

The encoding is undocumented. From sm_70 an instruction has 16 bytes and its low 12 bits are the opcode. Bits 9 to 11
vary with the form of the operands, so 9 bits name it. tests/binaries compares all of this with cuobjdump.
"""

from collections import Counter

import numpy as np

from gpuwhy.binary.code import Function
from gpuwhy.columns.arrays import Array, last_at_or_before, take

INSTRUCTION_BYTES = 16
KNOWN_ENCODINGS = (80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121)
# Prefetches, commits and waits move nothing into or out of shared memory, so they are no copies.
COPY_INSTRUCTIONS = {
    "LDGSTS": (0x1AE, "cp.async"),
    "UBLKCP": (0x1BA, "bulk"),
    "UBLKRED": (0x1BB, "bulk"),
    "UTMALDG": (0x1B4, "tma"),
    "UTMASTG": (0x1B5, "tma"),
    "UTMAREDG": (0x1B6, "tma"),
}
_BULK_SINCE = 90
_LD, _LDG, _STS, _LDGDEPBAR, _SYNCS = 0x180, 0x181, 0x188, 0x1AF, 0x1A7
_ATOMS_ARRIVE = 0xF8C  # all 12 bits, since other atomics share the 9
_TARGET_BYTE, _STORED_BYTE, _WIDTH_BYTE = 2, 4, 9
_WORD = 4  # widths below this code are one or two bytes


def read_instructions(functions: list[Function], code: list[bytes], sm: int) -> None:
    """Fills in each function's facts from its code."""
    words = np.frombuffer(b"".join(code), np.uint8).reshape(-1, INSTRUCTION_BYTES)
    owner = np.repeat(np.arange(len(code), dtype=np.int32), [len(part) // INSTRUCTION_BYTES for part in code])
    long_opcode = words.view("<u2")[:, 0] & 0xFFF
    opcode = long_opcode & 0x1FF

    def counts(rows: Array) -> Array:
        return np.bincount(owner[rows], minlength=len(code))

    copies = [
        (kind, counts(opcode == value))
        for value, kind in COPY_INSTRUCTIONS.values()
        if kind == "cp.async" or sm >= _BULK_SINCE
    ]
    is_store, is_load = opcode == _STS, opcode == _LDG
    unexplained = (sum(count for _, count in copies) == 0) & (counts(is_store) > 0) & (counts(is_load) > 0)
    loads = _loads_that_are_stored(words, owner, np.flatnonzero(unexplained[owner]), is_store, is_load)
    any_loads = np.flatnonzero(is_load | (opcode == _LD))
    facts = {
        "commits": counts(opcode == _LDGDEPBAR),
        "uses_barrier": counts((opcode == _SYNCS) | (long_opcode == _ATOMS_ARRIVE)),
        "stages": counts(loads),
        "loads_narrowly": counts(any_loads[(words[any_loads, _WIDTH_BYTE] >> 1) & 7 < _WORD]),
    }
    for name, values in facts.items():
        for index in np.flatnonzero(values).tolist():
            setattr(functions[index], name, True)
    for kind, values in copies:
        for index in np.flatnonzero(values).tolist():
            functions[index].copies = (functions[index].copies or Counter()) + Counter({kind: int(values[index])})


def _loads_that_are_stored(words: Array, owner: Array, rows: Array, is_store: Array, is_load: Array) -> Array:
    """Global loads whose register reaches a store to shared memory unchanged, going by the order of the code."""
    stores, writers = rows[is_store[rows]], rows[~is_store[rows]]
    written = owner[writers].astype(np.int64) << 8 | words[writers, _TARGET_BYTE]
    stored = owner[stores].astype(np.int64) << 8 | words[stores, _STORED_BYTE]
    wanted = np.isin(written, stored, kind="table") if len(stores) else np.zeros(len(writers), bool)
    last = take(writers[wanted], last_at_or_before(written[wanted], writers[wanted], stored, stores))
    found: Array = last[take(is_load, last, False)]
    return found
