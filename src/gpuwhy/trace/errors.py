class GpuwhyError(Exception):
    """Bad input or usage. The message is one line that names the cause and the fix."""
