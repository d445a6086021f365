"""Streams the one long array of a JSON file in batches, mending what its writer broke."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec

from gpuwhy import _core
from gpuwhy.support import input_limits
from gpuwhy.support.errors import UnreadableError

T = TypeVar("T")
BLOCK_BYTES = 4 << 20
_REPLACEMENT = "\ufffd".encode()  # Decoding has put this where the file had invalid bytes.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]..")  # Half of a pair is no character.


class NoArrayError(Exception):
    pass


def _opening(key: str) -> re.Pattern[bytes]:
    return re.compile(rb'"%s"\s*:\s*\[' % key.encode())


class JsonArray(Generic[T]):
    """The array under `key`, or the whole file where that is an array. `scaled` numbers come in thousandths."""

    def __init__(self, blocks: Iterator[bytes], key: str, element: type[T], scaled: list[str]) -> None:
        self._blocks, self._key, self._scaled = blocks, key, scaled
        self._one, self._many = msgspec.json.Decoder(element), msgspec.json.Decoder(list[element])  # type: ignore[valid-type]
        self._around = b""
        self.damage: Counter[str] = Counter()

    def batches(self) -> Iterator[list[T]]:
        pending = self._after_opening()
        while True:
            text, ends, consumed, repaired, closed, too_deep = _core.cut_json_elements(
                pending, self._scaled, input_limits.JSON_DEPTH
            )
            if too_deep:
                raise UnreadableError(f"nests JSON more than {input_limits.JSON_DEPTH} deep, which no trace does.")
            self.damage["invalid-json"] += repaired
            yield self._decoded(text, ends.tolist())
            pending = pending[consumed:]
            if closed:
                return self._keep_the_rest(pending)
            if len(pending) > input_limits.RECORD_BYTES:
                raise UnreadableError(f"has a record of over {input_limits.RECORD_BYTES >> 20} MiB. Export it again.")
            if not (block := next(self._blocks, b"")):
                self.damage["cut-off"] = 1
                return None
            pending += block

    def other_array(self, key: str) -> list[Any]:
        """A short array before or after the long one, once that has been read."""
        opening = _opening(key).search(self._around)
        return self._elements_from(opening.end()) if opening else []

    def other_object(self, key: str) -> dict[str, Any]:
        opening = re.search(rb'"%s"\s*:\s*(?=\{)' % key.encode(), self._around)
        found = self._elements_from(opening.end(), most=1) if opening else []
        return found[0] if found else {}

    def _elements_from(self, start: int, most: int | None = None) -> list[Any]:
        text, ends = _core.cut_json_elements(self._around[start:], [], input_limits.JSON_DEPTH)[:2]
        if most and len(ends) >= most:
            text = text[: ends[most - 1]] + b"]"
        try:
            return msgspec.json.decode(text, type=list)
        except msgspec.DecodeError:
            return []

    def _after_opening(self) -> bytes:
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

    def _decoded(self, text: bytes, ends: list[int]) -> list[T]:
        if _REPLACEMENT not in text:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return self._many.decode(text)
        starts = [1, *(end + 1 for end in ends[:-1])]
        elements = (self._salvaged(text[start:end]) for start, end in zip(starts, ends, strict=True))
        return [element for element in elements if element is not None]

    def _salvaged(self, text: bytes) -> T | None:
        for attempt in (text, _SURROGATE.sub(rb"\\ufffd", text)):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                element = self._one.decode(attempt)
                self.damage["invalid-json"] += attempt != text or _REPLACEMENT in text
                return element
        self.damage["unreadable-record"] += 1
        return None
