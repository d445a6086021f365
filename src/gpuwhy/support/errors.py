"""The errors that mean bad input, and those of a result that cannot be true."""


class GpuwhyError(Exception):
    """The input or the usage was wrong. The message is one line that names the cause and the fix."""


class UnknownFormatError(GpuwhyError):
    """A file is in none of the formats that gpuwhy opens."""


class UnreadableError(Exception):
    """A file cannot be read. The message is the rest of a sentence that begins with the file's name."""


class NotATraceError(UnreadableError):
    """A reader has found that a file is no trace after all."""


class ImpossibleResultError(Exception):
    """A result cannot be true, and is not shown. That is a bug. The message is one line for the user."""


class ImpossibleResultWarning(RuntimeWarning):
    """A part of a result cannot be true, and the result is shown without it. That is a bug."""
