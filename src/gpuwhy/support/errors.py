"""The errors that mean bad input, and not a bug."""


class GpuwhyError(Exception):
    """The input or the usage was wrong. The message is one line that names the cause and the fix."""


class UnknownFormatError(GpuwhyError):
    """A file is in none of the formats that gpuwhy opens."""


class UnreadableError(Exception):
    """A file cannot be read. The message is the rest of a sentence that begins with the file's name."""


class NotATraceError(UnreadableError):
    """A reader has found that a file is no trace after all."""
