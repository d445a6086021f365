"""The content of the flame graph, which is the tree of `explain host`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuwhy.answers.host.tree import HostExplanation, HostNode
from gpuwhy.answers.timeline.gaps_of_functions import GapsOfFunctions
from gpuwhy.output.html.packing import pack
from gpuwhy.output.terminal.host_text import WORK_NAMES, host_coverage, host_headline
from gpuwhy.output.terminal.host_tree_text import Branch, branches_of, node_text
from gpuwhy.output.terminal.screen import printable
from gpuwhy.platforms.source_files import is_telling
from gpuwhy.support.units import duration, percent

# A graph is worth showing if its functions have this share of the time, and this share of the host code.
_LEAST_OF_TIME, _LEAST_OF_HOST_CODE = 0.01, 0.05
_NEARLY_ALL = 0.9
_LONGEST_LABEL = 200
_TO_THE_TIMELINE = ", and again to go to its gaps in the timeline"
_IN_NO_GAP = "No labelled gap in the timeline has it."
_KIND_NAMES = {
    "user": "your code",
    "library": "a library",
    "native": "a native library",
    "range": "a range",
    "pause": "a pause",
}


def flame_graph(result: HostExplanation | None, gaps: GapsOfFunctions) -> dict[str, Any] | None:
    """Return the frames, each before those that it calls. The first is all host code.

    A frame was seen in the timeline's gaps from its `firstGap` up to its `stopGap` in the list `gaps`.
    """
    if not result or not _is_worth_showing(result):
        return None
    whole = {"parent": -1, "kind": "whole", "label": "all host code", "ns": result.host.ns}
    whole |= {"firstGap": 0, "stopGap": 0}
    frames = [whole | {"figures": _figures(result.host.ns, result), "detail": ""}, *_frames(result, gaps)]
    kinds = {frame["kind"] for frame in frames}
    return {
        "title": host_headline(result),
        "note": f"callers are above; pick a frame to zoom into it{_TO_THE_TIMELINE if len(gaps.gap) else ''}",
        "summary": host_coverage(result.host),
        "legend": {kind: name for kind, name in _KIND_NAMES.items() if kind in kinds},
        "frames": frames,
        "gaps": pack(gaps.gap, steps=True),
    }


def _is_worth_showing(result: HostExplanation) -> bool:
    ns = sum(node.own_ns for node in result.tree)
    return ns >= _LEAST_OF_TIME * result.wall_ns and ns >= _LEAST_OF_HOST_CODE * result.host.ns


def _frames(result: HostExplanation, gaps: GapsOfFunctions) -> Iterator[dict[str, Any]]:
    pending = [(0, branch) for branch in reversed(branches_of(result.tree, 0))]
    count = 0
    while pending:
        parent, branch = pending.pop()
        if not _is_wrapper(branch):
            first, stop = np.searchsorted(gaps.node, [branch.place, _end_of_branch(result.tree, branch.place)]).tolist()
            frame = _frame(branch.node, parent, result) | {"firstGap": first, "stopGap": stop}
            if first == stop and len(gaps.gap):
                frame["detail"] = f"{frame['detail']} {_IN_NO_GAP}".lstrip()
            yield frame
            count += 1
            parent = count
        pending += [(parent, below) for below in reversed(branch.below)]


def _end_of_branch(tree: Sequence[HostNode], place: int) -> int:
    """Return the place of the first node after this one that is not below it."""
    return next((later for later in range(place + 1, len(tree)) if tree[later].depth <= tree[place].depth), len(tree))


def _is_wrapper(branch: Branch) -> bool:
    """Tell whether a library's function says nothing by its name, and passes nearly all its time on to one other."""
    node = branch.node
    passes_on = any(below.node.ns >= _NEARLY_ALL * node.ns for below in branch.below)
    return passes_on and node.kind in ("library", "native") and not is_telling(node.name)


def _frame(node: HostNode, parent: int, result: HostExplanation) -> dict[str, Any]:
    own = (
        f" {duration(node.own_ns / result.instances)} is in no function below it." if 0 < node.own_ns < node.ns else ""
    )
    return {
        "parent": parent,
        "kind": node.kind,
        "label": printable(node_text(node, WORK_NAMES)[:_LONGEST_LABEL]),
        "ns": node.ns,
        "figures": _figures(node.ns, result),
        "detail": "" if node.kind == "pause" else f"Mostly {WORK_NAMES[node.work]}.{own}",
    }


def _figures(ns: int, result: HostExplanation) -> str:
    each = f" a {result.unit}" if result.instances > 1 else ""
    return f"{duration(ns / result.instances)}{each}, {percent(ns, result.host.ns)} of the host code"
