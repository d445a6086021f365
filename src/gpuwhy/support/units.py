"""Quantities as people read them."""


def duration(ns: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if abs(ns) >= size * 0.99995:
            return f"{ns / size:.{2 if abs(ns) < 9.995 * size and unit != 'µs' else 1}f} {unit}"
    return f"{ns:.0f} ns"


def half_up(value: float) -> float:
    """Nudged, so that formatting rounds a tie upwards as NVIDIA's tools do."""
    return value * (1 + 1e-15)


def size(count: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:.1f} {unit}"
    return f"{count:.0f} B"


def percent(part: float, whole: float) -> str:
    share = 100 * part / whole if whole else 0
    return "<1%" if 0 < share < 0.5 else f"{share:.0f}%"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
