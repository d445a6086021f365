"""Tells what a stream holds, and reads it with the reader that recognizes it."""

import re
from typing import Literal, TypeAlias

from gpuwhy.readers.io.database import is_database
from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.registry import readers
from gpuwhy.readers.windows.in_memory import MemoryStore
from gpuwhy.readers.windows.store import Store
from gpuwhy.support.errors import NotATraceError, UnreadableError

Holding: TypeAlias = Literal["timeline", "totals", "nothing"]
_OPENS_JSON = re.compile(r"\s*(\{|\[\s*\{)")


def store_of(stream: InputStream) -> Store:
    if not stream.head:
        raise UnreadableError("is cut off before its content. Copy it again." if stream.is_cut_off else "is empty.")
    for reader in readers():
        if reader.recognizes(stream):
            content = reader.read(stream)
            return content if isinstance(content, Store) else MemoryStore(content)
    if is_database(stream):
        raise UnreadableError("is a SQLite file, but not from Nsight Systems or nvprof. Record with `gpuwhy run`.")
    raise NotATraceError


def holding(stream: InputStream) -> Holding:
    """Tell what a stream may hold. That uses up a text, while JSON and binary files are taken for timelines unread."""
    from gpuwhy.readers.logs.lines import is_text

    if not is_text(stream) or _OPENS_JSON.match(stream.head_text):
        return "timeline"
    try:
        return "totals" if store_of(stream).whole().is_summary else "timeline"
    except UnreadableError:
        return "nothing"
