"""Names for the activities that have none of their own, such as copies."""

from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory

_DIRECTIONS = {
    Direction.UPLOAD: "HtoD",
    Direction.DOWNLOAD: "DtoH",
    Direction.WITHIN_DEVICE: "DtoD",
    Direction.WITHIN_HOST: "HtoH",
    Direction.PEER: "PtoP",
    Direction.MANAGED_UPLOAD: "managed HtoD",
    Direction.MANAGED_DOWNLOAD: "managed DtoH",
    Direction.MANAGED_PEER: "managed DtoD",
}


def describe_activity(kind: int, direction: int, source_memory: int, target_memory: int) -> str:
    if kind != ActivityKind.COPY:
        return ActivityKind(kind).name.lower().replace("_", " ")
    if direction < 0:
        return "memcpy"
    host = {Direction.UPLOAD: source_memory, Direction.DOWNLOAD: target_memory}.get(Direction(direction))
    memory = f" ({Memory(host).name.lower()})" if host in (Memory.PAGEABLE, Memory.PINNED) else ""
    return f"memcpy {_DIRECTIONS[Direction(direction)]}{memory}"
