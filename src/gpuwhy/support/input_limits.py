"""What a file may ask of the machine. Each is far above what real files need; docs/formats.md lists them."""

UNPACKED_BYTES = 64 << 30
# Traces shrink to a tenth or a fiftieth. Beyond this size, one that shrinks far more is a decompression bomb.
ANY_RATIO_BYTES = 64 << 20
PACKING_RATIO = 200
CONTAINERS = 3
JSON_DEPTH = 100
RECORD_BYTES = 16 << 20  # one JSON event, one line of a log, or all that surrounds the events
NAME_CHARACTERS = 1 << 20
LOG_BYTES = 512 << 20


def unpacked_limit(packed_bytes: int) -> int:
    return min(max(ANY_RATIO_BYTES, PACKING_RATIO * packed_bytes), UNPACKED_BYTES)
