"""The tree of functions that the host was in while the GPU waited."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.host.summary import HostSummary, critical_pieces, host_summary
from gpuwhy.answers.result import Result
from gpuwhy.causes.host.call_tree import CallTree, is_native_library, is_range
from gpuwhy.causes.host.pieces import Pieces
from gpuwhy.columns.arrays import distinct, split_by, take
from gpuwhy.columns.table import label_name
from gpuwhy.columns.types import NULL, Rows
from gpuwhy.findings.host.profile import host_time
from gpuwhy.platforms.host_work import PAUSES, Work, operator_of
from gpuwhy.platforms.source_files import function_name, library_function_name
from gpuwhy.trace.call_stacks import Frame
from gpuwhy.trace.tables.frames import Language, Owner

NodeKind: TypeAlias = Literal["user", "library", "native", "range", "pause"]
# A stack with less than this share of the time counts for its caller. A long run has millions of such stacks.
_LEAST_SHARE = 0.001


@dataclass(frozen=True)
class HostNode:
    """A node is a function or a range, which lies within the last node before it that has a lesser `depth`.

    The user's functions have a node for each `line`. A `pause`, such as a garbage collection, is a leaf that is named
    for its work. `own_ns` is the part of `ns` that no node below has, and `work` is what most of `ns` went to.
    """

    depth: int
    kind: NodeKind
    name: str
    file: str | None
    line: int | None
    ns: int
    own_ns: int
    work: str


@dataclass(frozen=True)
class HostExplanation(Result):
    """This says where the host was while the GPU waited, in so many `instances` of a step or a pass.

    `tree` lists each node before those below it, the longest first. Times are totals.
    """

    subject: Literal["host"]
    instances: int
    unit: Literal["step", "pass"]
    wall_ns: int
    host: HostSummary
    tree: tuple[HostNode, ...]


@dataclass(frozen=True, eq=False)
class PlacedPieces:
    """Each of these `pieces` is the own time of one `node` of an explanation's tree, or of none if that is NULL."""

    pieces: Pieces
    node: Rows


_Key = tuple[NodeKind, str, str | None, int | None]


@dataclass
class _Branch:
    by_work: Counter[int] = field(default_factory=Counter)
    below: dict[_Key, "_Branch"] = field(default_factory=lambda: defaultdict(_Branch))
    own_pieces: list[Rows] = field(default_factory=list)

    @property
    def ns(self) -> int:
        return self.by_work.total()


def explain_host(analysis: Analysis, range_name: str | None) -> HostExplanation:
    """Explain the host code on the critical path of the steps, or else of the scope."""
    return explain_host_by_piece(analysis, range_name)[0]


def explain_host_by_piece(analysis: Analysis, range_name: str | None) -> tuple[HostExplanation, PlacedPieces]:
    """Explain the host code, and tell where in the tree each piece of it went."""
    context = analysis.contexts(range_name).focus
    scope = context.scope
    pieces = critical_pieces(context)
    listed = list(_listed(_merged(host_time(context).tree, pieces)))
    node = np.full(len(pieces), NULL)
    for place, (_, branch) in enumerate(listed):
        for rows in branch.own_pieces:
            node[rows] = place
    explanation = HostExplanation(
        subject="host",
        instances=len(scope),
        unit="step" if scope.kind == "steps" else "pass",
        wall_ns=scope.wall_ns,
        host=host_summary(context),
        tree=tuple(one for one, _ in listed),
    )
    return explanation, PlacedPieces(pieces, node)


def _key(frame: Frame) -> _Key:
    if is_range(frame):
        return "range", frame.function or "", None, None
    is_generated = frame.file == "<string>" and frame.function != "<module>"
    if frame.owner == Owner.USER and not is_generated:
        return "user", function_name(frame) or "?", frame.file or frame.module, frame.line
    name = operator_of(frame) or library_function_name(frame) or "?"
    return "native" if frame.language == Language.NATIVE else "library", name, frame.file or frame.module, None


def _merged(tree: CallTree, pieces: Pieces) -> _Branch:
    """Add up the pieces along their stacks, in which a library's frames of one name are one."""
    is_kept = tree.inclusive(pieces.node, pieces.ns) >= _LEAST_SHARE * pieces.ns.sum()
    pieces = replace(pieces, node=take(tree.nearest(is_kept), pieces.node))
    keys = [_key(frame) for frame in tree.frames]
    parent, frame = tree.parent.tolist(), tree.frame.tolist()
    root = _Branch()
    branches = {NULL: root}
    for work in distinct(pieces.work).tolist():
        rows = np.flatnonzero(pieces.work == work)
        own = pieces.rows(rows)
        # Where a pause struck, native frames show only how it waits.
        node = take(tree.innermost(~tree.select(is_native_library)), own.node) if work in PAUSES else own.node
        inclusive = tree.inclusive(node, own.ns)
        for one in np.flatnonzero(inclusive).tolist():
            above, key = parent[one], keys[frame[one]]
            # A library without symbols has many frames in a row that are known only by its name.
            repeats = above != NULL and key[0] == "native" and key == keys[frame[above]]
            branches[one] = branches[above] if repeats else branches[above].below[key]
            branches[one].by_work[work] += 0 if repeats else int(inclusive[one])
        for part in filter(len, split_by(node, np.flatnonzero(own.ns > 0))):
            branch = branches[int(node[part[0]])]
            if work in PAUSES:
                branch = branch.below["pause", label_name(Work, work), None, None]
                branch.by_work[work] += int(own.ns[part].sum())
            branch.own_pieces.append(rows[part])
    return root


def _listed(root: _Branch) -> Iterator[tuple[HostNode, _Branch]]:
    """Yield the nodes in order, each with its branch. A stack can be deeper than Python lets a function recurse."""
    pending = [(0, key, branch) for key, branch in _shortest_first(root)]
    while pending:
        depth, key, branch = pending.pop()
        own_ns = branch.ns - sum(one.ns for one in branch.below.values())
        yield HostNode(depth, *key, branch.ns, own_ns, label_name(Work, branch.by_work.most_common(1)[0][0])), branch
        pending += [(depth + 1, *below) for below in _shortest_first(branch)]


def _shortest_first(branch: _Branch) -> list[tuple[_Key, _Branch]]:
    return sorted(branch.below.items(), key=lambda item: item[1].ns)
