"""gpuwhy's own export for Perfetto, which is refused: it lacks what an analysis needs, such as streams and events."""

import re

from gpuwhy.readers.io.input_stream import InputStream
from gpuwhy.readers.reader import Reader
from gpuwhy.support.errors import UnreadableError
from gpuwhy.trace.model import Trace

_WRITER = re.compile(r'"writer"\s*:\s*"gpuwhy"')


def refuse(_: InputStream) -> Trace:
    raise UnreadableError(
        "is gpuwhy's export for Perfetto, which is only for viewing. Open the trace that it came from."
    )


READER = Reader(opens=None, recognizes=lambda stream: _WRITER.search(stream.head_text) is not None, read=refuse)
