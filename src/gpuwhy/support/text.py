"""Turns bytes into text. They are UTF-8, unless a byte order mark says UTF-16, as Windows' shells write."""

from collections.abc import Iterable, Iterator

import webencodings


def decoded(data: bytes) -> str:
    return "".join(decoded_pieces([data]))


def decoded_pieces(pieces: Iterable[bytes]) -> Iterator[str]:
    """Decode a stream. An invalid byte becomes U+FFFD."""
    texts: Iterator[str] = webencodings.iter_decode(pieces, "utf-8")[0]
    return texts
