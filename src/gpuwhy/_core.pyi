# The headers in native/core say what each function computes.
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any]

def reschedule(
    recorded: _Array,
    source: _Array,
    target: _Array,
    lag: _Array,
    node: _Array,
    resource: _Array,
    demand: _Array,
    hold: _Array,
    capacity: int,
    /,
) -> tuple[_Array, _Array, _Array]: ...
def share_resource(
    ready: _Array, start: _Array, end: _Array, demand: _Array, capacity: int, handover: int, /
) -> tuple[_Array, _Array, _Array, _Array]: ...
def walk_back(
    previous: _Array, time: _Array, start: _Array, floor: _Array, ceiling: _Array, /
) -> tuple[_Array, _Array, _Array]: ...
def assign_lanes(group: _Array, start: _Array, end: _Array, may_nest: bool, /) -> _Array: ...
def prefix_matches(sequence: _Array, /) -> _Array: ...
def cut_json_elements(
    text: bytes, scaled_keys: list[str], max_depth: int, /
) -> tuple[bytes, _Array, int, int, bool, bool]: ...
def demangle(name: str, /) -> str: ...
