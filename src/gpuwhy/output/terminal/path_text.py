"""The critical path and its limit, in words."""

from collections.abc import Mapping

from gpuwhy.answers.bottleneck import Limit
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import duration, percent

_BAR = 30
CATEGORY_NAMES = {
    "kernel": "kernels",
    "communication": "communication",
    "copy": "copies",
    "memset": "memsets",
    "host_function": "host functions",
    "host_code": "host code",
    "api": "API calls",
    "latency": "launch and sync latency",
    "startup": "start-up",
    "tracing": "tracing",
    "unexplained": "unexplained",
}


def show_path(screen: Screen, path: Mapping[str, int], instances: int) -> None:
    wall, ordered = sum(path.values()), sorted(path.items(), key=lambda item: -item[1])
    parts = [(CATEGORY_NAMES[category], time) for category, time in ordered if 100 * time >= wall > 0]
    if 200 * (rest := wall - sum(time for _, time in parts)) >= wall > 0:
        parts.append(("other", rest))
    rows = [
        (name, duration(time / instances), percent(time, wall), "█" * round(_BAR * time / wall)) for name, time in parts
    ]
    screen.table(rows, "<>><")


def limit_phrase(limit: Limit, wall_ns: int) -> str:
    text = "time that the trace does not explain" if limit.category == "unexplained" else CATEGORY_NAMES[limit.category]
    text += f", {percent(limit.ns, wall_ns)} of the critical path"
    if limit.name and limit.category != "host_function":
        share = "all" if limit.name_ns == limit.ns else f"{percent(limit.name_ns, limit.ns)} of it"
        text += f" ({share} {short_name(limit.name)})"
    return text
