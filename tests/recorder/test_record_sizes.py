"""Python reads each of the spool's records at the size that the compiler has checked in records.h."""

import re
import struct
from pathlib import Path

from gpuwhy.recording.spool.records import read_spool

HEADER = (Path(__file__).parents[2] / "native/recorder/records.h").read_text()


def snake_case(name):
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def test_one_record_of_each_type_is_read_whole():
    magic = "".join(re.findall(r"'(.)'", re.search(r"kSpoolMagic\[8\] = {(.*)}", HEADER)[1]))
    blocks = re.findall(r"^  k(\w+),", re.search(r"enum class Block.*?}", HEADER, re.S)[0], re.M)
    sizes = dict(re.findall(r"static_assert\(sizeof\((\w+)\) == (\d+)\)", HEADER))
    spool = magic.encode()
    written = {}
    for number, name in enumerate(blocks[1:], start=1):  # The first block holds strings, which have no fixed size.
        record = bytes([number]) * int(sizes[name])
        spool += struct.pack("=II", number, len(record)) + record
        written[f"{snake_case(name)}s"] = record
    Path("made.spool").write_bytes(spool)

    read = read_spool(Path("made.spool")).records

    assert {name: records.tobytes() for name, records in read.items()} == written
    assert {len(records) for records in read.values()} == {1}
