"""Cubins and fatbins put together by hand, for tests that must run without a compiler."""

import struct

import pyarrow as pa

LDGSTS, UBLKCP, UTMALDG, NOP = 0xFAE, 0x3BA, 0x5B4, 0x918


def elf(sections, machine=62, flags=0):
    names = b"\0" + b"".join(name.encode() + b"\0" for name in (".shstrtab", *sections))
    body, table, name_at = b"", bytes(64), 1
    for name, content in {".shstrtab": names, **sections}.items():
        table += struct.pack("<II16xQQ24x", name_at, 1, 64 + len(body), len(content))
        body, name_at = body + content, name_at + len(name) + 1
    header = struct.pack(
        "<6s2xB9xH20xQI8xHH", b"\x7fELF\x02\x01", 8, machine, 64 + len(body), flags, len(sections) + 2, 1
    )
    return header + body + table


def cubin(sm, kernels, functions=(), calls=()):
    """`kernels` and `functions` map names to opcodes; `calls` are pairs of names, of which the second may be absent."""
    code = {**kernels, **dict(functions)}
    symbols = list(dict.fromkeys([*code, *(callee for _, callee in calls)]))
    texts, table = b"\0", bytes(24)
    for name in symbols:
        table += struct.pack("<IBBH16x", len(texts), 0x12, 0x10 * (name in kernels), name in code)
        texts += name.encode() + b"\0"
    graph = b"".join(struct.pack("<ii", symbols.index(a) + 1, symbols.index(b) + 1) for a, b in calls)
    sections = {f".text.{name}": b"".join(op.to_bytes(16, "little") for op in ops) for name, ops in code.items()}
    return elf({".strtab": texts, ".symtab": table, ".nv.callgraph": graph, **sections}, 190, sm << 8)


def ptx(sm, body="cp.async.ca.shared.global [%r1], [%rd1], 4, 4;", name="copies"):
    return f"// made by hand\n.version 8.0\n.target sm_{sm}\n.visible .entry {name}()\n{{\n{body}\n}}\n".encode()


def fatbin(*images, codec=None, claimed_size=None):
    entries = b""
    for image in images:
        packed = pa.compress(image, codec, asbytes=True) if codec else image
        payload, flags = packed + bytes(-len(packed) % 8), {None: 0, "lz4_raw": 0x2000, "zstd": 0x8000}[codec]
        kind = 2 if image.startswith(b"\x7fELF") else 1
        entries += struct.pack("<H2xIQI20xQ8xQ", kind, 64, len(payload), len(packed), flags, claimed_size or len(image))
        entries += payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def archive(**members):
    parts = (
        f"{name + '/':48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2) for name, data in members.items()
    )
    return b"!<arch>\n" + b"".join(parts)
