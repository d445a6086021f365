"""The profile of a scope's host code: each piece of it with its place in the program and its kind of work."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.causes.host.call_tree import CallTree
from gpuwhy.causes.host.evidence import Evidence
from gpuwhy.causes.host.helper_threads import with_helpers_followed
from gpuwhy.causes.host.new_code import calls_after_compiling
from gpuwhy.causes.host.pieces import Dispatch, Pieces
from gpuwhy.causes.host.stretches import Stretches, host_stretches, on_working_threads
from gpuwhy.causes.host.tracks import Track
from gpuwhy.causes.scope import Scope
from gpuwhy.causes.stalls import stalls_of_kind
from gpuwhy.columns.arrays import is_among, sum_by, take
from gpuwhy.columns.types import NULL, Mask, Rows
from gpuwhy.platforms.host_work import Work
from gpuwhy.trace.tables.stalls import StallKind


@dataclass(frozen=True, eq=False)
class HostProfile:
    """A profile has the pieces of some host code, and the tree that their places refer to.

    In a trace without samples, the pieces that can only be dispatch are in `dispatch` instead.
    """

    pieces: Pieces
    dispatch: Dispatch
    tree: CallTree

    def before(self, is_chosen: Mask, with_closing: bool = False, only_critical: bool = False) -> Pieces:
        """Return the host code before the chosen calls, with `dispatch` added up into one piece for each place.

        `with_closing` adds the host code that no call follows.
        """
        pieces, dispatch = self.pieces, self.dispatch
        is_wanted = take(is_chosen, pieces.call, with_closing)
        parts = [pieces.rows(is_wanted & pieces.is_critical if only_critical else is_wanted)]
        for is_critical in (True,) if only_critical else (True, False):
            is_wanted = take(is_chosen, dispatch.call) & (dispatch.is_critical == is_critical)
            ns = sum_by(dispatch.node, dispatch.ns * is_wanted, len(self.tree) + 1)
            node = np.concatenate([np.arange(len(self.tree)), [NULL]])
            totals = Pieces.of(node=node, ns=ns, is_critical=is_critical, work=Work.DISPATCH, is_inferred=False)
            parts.append(totals.rows(ns > 0))
        return Pieces.join(parts)


def host_code(scope: Scope, calls: Rows) -> tuple[CallTree, Iterable[Pieces]]:
    """Cut the host code before these calls of a scope into pieces, which come a block at a time, and give their tree.

    What the tracer's own stalls took is left out.
    """
    if not len(calls):
        return CallTree(np.zeros(0, int), np.zeros(0, int), []), ()
    evidence = Evidence(scope)
    stretches = host_stretches(scope, calls, evidence.line)
    stretches = on_working_threads(stretches, scope, evidence.line, evidence.samples, evidence.next_named)
    stretches = _outside(stretches, evidence.nest_of(stalls_of_kind(evidence.program, StallKind.TRACING)).track)
    after_compiling = calls_after_compiling(scope, calls)
    blocks = (with_helpers_followed(evidence.labelled(block), evidence) for block in evidence.blocks(stretches))
    return evidence.tree, (_with_compilation(pieces, evidence.tree, after_compiling) for pieces in blocks)


def _outside(stretches: Stretches, track: Track) -> Stretches:
    cut = track.cut(stretches.start, stretches.end)
    parts = Stretches.of(**stretches.rows(cut.whole).columns() | {"start": cut.start, "end": cut.end})
    return parts.rows(cut.label == NULL)


def _with_compilation(pieces: Pieces, tree: CallTree, calls: Rows) -> Pieces:
    """Take the host code before these calls for a compiler's, unless it is known to be other work or other code."""
    is_inferred = is_among(pieces.work, (Work.PROGRAM, Work.WAITING)) & np.isin(pieces.call, calls)
    if not is_inferred.any():
        return pieces
    is_inferred &= ~tree.has_function(pieces.node) | tree.in_gpu_library(pieces.node)
    return replace(pieces, work=np.where(is_inferred, np.int8(Work.COMPILATION), pieces.work), is_inferred=is_inferred)
