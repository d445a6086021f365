class GpuwhyError(Exception):
    """Bad input or usage. The message is one line that names the cause and the fix."""


class UnreadableError(Exception):
    """What is wrong with a file, as the rest of a sentence that begins with its name."""
