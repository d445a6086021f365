"""Texts as numbers. A text column holds indexes into one list of strings for the whole trace."""

from collections.abc import Callable, Iterable

import numpy as np

from gpuwhy.columns.arrays import distinct, find, scattered, take
from gpuwhy.columns.compact import each
from gpuwhy.columns.types import NULL, Ids
from gpuwhy.support.errors import UnreadableError
from gpuwhy.support.input_limits import NAME_CHARACTERS


class Strings:
    """This gives each distinct text one index. It can go on from the strings of an existing trace."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._indexes = {text: index for index, text in enumerate(known)}

    def index(self, text: str) -> int:
        if len(text) > NAME_CHARACTERS:
            raise UnreadableError(f"has a name of over {NAME_CHARACTERS:,} characters, which no trace has.")
        return self._indexes.setdefault(text, len(self._indexes))

    def indexes(self, texts: Iterable[str | None]) -> Ids:
        return np.array([NULL if text is None else self.index(text) for text in texts], np.int32)

    def translate(self, ids: Ids, text_of: Callable[[int], str | None]) -> Ids:
        """Turn a file's own ids of texts into indexes. Only the texts that are used are asked for and kept."""
        used = distinct(ids)
        ours = self.indexes(map(text_of, used.tolist()))
        if len(used) and used[0] >= 0 and used[-1] < len(ids):
            return take(scattered(ours, used, int(used[-1]) + 1), ids)
        return each(lambda theirs: take(ours, find((used,), (theirs,))), ids)

    def freeze(self) -> tuple[str, ...]:
        return tuple(self._indexes)
