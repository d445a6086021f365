"""Streams the one long array of a JSON file in batches, mending what its writer broke."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from gpuwhy import _core
from gpuwhy.columns.types import Integers
from gpuwhy.support import input_limits
from gpuwhy.support.errors import UnreadableError

T = TypeVar("T")
BLOCK_BYTES = 4 << 20  # Only the elements of one block are Python objects at a time.
_REPLACEMENT = "\ufffd".encode()  # Decoding has put this where the file had invalid bytes.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]..")  # Half of a pair is no character.


class NoArrayError(Exception):
    """The JSON is no array, and has none under the key."""


class _Batch(NamedTuple):
    """A batch is the whole elements at the start of some JSON. It mirrors `JsonBatch` in native/core."""

    text: bytes  # This is an array of the elements, mended.
    ends: Integers  # Each element ends here in `text`, and one byte lies between two.
    consumed: int
    repaired: int
    is_last: bool
    is_too_deep: bool


def _cut_batch(data: bytes, scaled: list[str]) -> _Batch:
    return _Batch(*_core.cut_json_elements(data, scaled, input_limits.JSON_DEPTH))


def _opening(key: str) -> re.Pattern[bytes]:
    return re.compile(rb'"%s"\s*:\s*\[' % key.encode())


class JsonArray(Generic[T]):
    """This reads the array under `key`, or the whole file if that is an array.

    An element's numbers under the keys in `scaled` are multiplied by 1000, exactly, and arrive as integers.
    """

    def __init__(self, blocks: Iterator[bytes], key: str, element: type[T], scaled: list[str]) -> None:
        self._blocks = blocks
        self._key = key
        self._scaled = scaled
        self._element_decoder = msgspec.json.Decoder(element)
        self._batch_decoder = msgspec.json.Decoder(list[element])  # type: ignore[valid-type]
        self._around = b""  # This is the JSON before and after the array.
        self.damage: Counter[str] = Counter()

    def batches(self) -> Iterator[list[T]]:
        """Yield the elements, a block's worth at a time, and count in `damage` what was mended or lost."""
        pending = self._after_opening()
        while True:
            batch = _cut_batch(pending, self._scaled)
            if batch.is_too_deep:
                raise UnreadableError(f"nests JSON more than {input_limits.JSON_DEPTH} deep, which no trace does.")
            self.damage["invalid-json"] += batch.repaired
            yield self._decoded(batch)
            pending = pending[batch.consumed :]
            if batch.is_last:
                self._keep_the_rest(pending)
                return
            if len(pending) > input_limits.RECORD_BYTES:
                raise UnreadableError(f"has a record of over {input_limits.RECORD_BYTES >> 20} MiB. Export it again.")
            block = next(self._blocks, b"")
            if not block:
                self.damage["cut-off"] = 1
                return
            pending += block

    def other_array(self, key: str) -> list[Any]:
        """Return a short array that stands before or after the long one. Read all batches first."""
        opening = _opening(key).search(self._around)
        return self._elements_from(opening.end()) if opening else []

    def other_object(self, key: str) -> dict[str, Any]:
        """Return an object that stands before or after the long array. Read all batches first."""
        opening = re.search(rb'"%s"\s*:\s*(?=\{)' % key.encode(), self._around)
        found = self._elements_from(opening.end(), most=1) if opening else []
        return found[0] if found else {}

    def _elements_from(self, start: int, most: int | None = None) -> list[Any]:
        """Decode the elements that begin at a place in the surrounding JSON. Damaged ones give an empty list."""
        batch = _cut_batch(self._around[start:], [])
        text = batch.text
        if most and len(batch.ends) >= most:
            text = text[: batch.ends[most - 1]] + b"]"
        try:
            return msgspec.json.decode(text, type=list)
        except msgspec.DecodeError:
            return []

    def _after_opening(self) -> bytes:
        """Read up to the array's opening bracket, and return the bytes that have been read beyond it."""
        head = b""
        for block in self._blocks:
            head += block
            if opening := re.match(rb"\s*\[", head) or _opening(self._key).search(head):
                self._around = head[: opening.start()]
                return head[opening.end() :]
            if len(head) > input_limits.RECORD_BYTES:
                break
        raise NoArrayError

    def _keep_the_rest(self, rest: bytes) -> None:
        # Reading on to the end also checks a compressed file's checksum.
        for block in self._blocks:
            rest += block[: max(input_limits.RECORD_BYTES - len(rest), 0)]
        self._around += rest

    def _decoded(self, batch: _Batch) -> list[T]:
        """Decode a sound batch at once, and a damaged one element by element."""
        if _REPLACEMENT not in batch.text:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return self._batch_decoder.decode(batch.text)
        ends = batch.ends.tolist()
        starts = [1, *(end + 1 for end in ends[:-1])]
        elements = (self._salvaged(batch.text[start:end]) for start, end in zip(starts, ends, strict=True))
        return [element for element in elements if element is not None]

    def _salvaged(self, text: bytes) -> T | None:
        """Decode one element and count its damage. Return None if it is beyond mending."""
        for attempt in (text, _SURROGATE.sub(rb"\\ufffd", text)):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                element = self._element_decoder.decode(attempt)
                if attempt != text or _REPLACEMENT in text:
                    self.damage["invalid-json"] += 1
                return element
        self.damage["unreadable-record"] += 1
        return None
