"""Call chains as columns, and the way from those to a trace's stacks."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from gpuwhy.columns.arrays import find, group_ids, last_rows, order_by, run_starts, take
from gpuwhy.columns.types import NULL, ROW, Ids, Rows
from gpuwhy.platforms.native_code import is_own_executable, owner_of_function
from gpuwhy.readers.nsys_export.optional_tables import Export
from gpuwhy.trace.call_stacks import Frame, StackBuilder
from gpuwhy.trace.tables.frames import Language, Owner
from gpuwhy.trace.tables.stacks import Stacks

_VDSO = "[vdso]"
_ADDRESS = "0x"  # A symbol that could not be resolved is named by its address.


class Chains(NamedTuple):
    """Each row is a frame of a chain. A chain's rows lie together, the innermost first."""

    chain: Ids
    frame: Rows


class StackTree:
    """This gives each distinct stack one row, as `StackBuilder` does, but takes millions of frames at once."""

    def __init__(self) -> None:
        self.frames = StackBuilder()
        self._by_depth: defaultdict[int, Stacks] = defaultdict(Stacks.of)
        self._count = 0

    def add(self, chains: Chains, wanted: Ids) -> Rows:
        """Add these chains, and return the stack of each wanted one. One that has no frames gives NULL."""
        first = np.flatnonzero(run_starts(chains.chain))
        stop = np.concatenate([first[1:], [len(chains.chain)]])[: len(first)]
        stack = np.full(len(first), NULL, ROW)
        # All chains grow together, by one frame in each round and from the outermost.
        growing = np.arange(len(first))
        for depth in range((stop - first).max(initial=0)):
            growing = growing[stop[growing] - first[growing] > depth]
            stack[growing] = self._on_top_of(stack[growing], chains.frame[stop[growing] - 1 - depth], depth)
        return take(stack, find((chains.chain[first],), (wanted,)))

    def _on_top_of(self, parent: Rows, frame: Rows, depth: int) -> Rows:
        """Return the stacks that have one more frame than these, all of which have `depth` frames."""
        pair = group_ids(parent, frame)
        examples = last_rows(pair)
        parent, frame = parent[examples], frame[examples]
        known = self._by_depth[depth]
        stack = np.array(take(known.id, find((known.parent, known.frame), (parent, frame))))
        new = np.flatnonzero(stack == NULL)
        stack[new] = self._count + np.arange(len(new))
        self._count += len(new)
        self._by_depth[depth] = Stacks.join([known, Stacks.of(id=stack[new], parent=parent[new], frame=frame[new])])
        return take(stack, pair)

    def stacks(self) -> Stacks:
        stacks = Stacks.join(self._by_depth.values())
        return stacks.rows(order_by(stacks.id))


class NativeChains:
    """These are the chains of one of an export's tables that have the wanted ids."""

    def __init__(self, export: Export, table: str, wanted: Ids) -> None:
        self._export = export
        self._table = table
        # The table can have tens of millions of rows, so only two of its columns are in memory at a time.
        places = export.integers(table, "id stackDepth")
        rows = np.flatnonzero(find((wanted,), (places["id"],)) != NULL).astype(ROW)
        self._rows = take(rows, order_by(take(places["id"], rows), take(places["stackDepth"], rows)))
        self._chain = take(places["id"], self._rows)

    def with_callers(self) -> Ids:
        """Return the ids of the chains that have more than the sampled instruction."""
        is_first = run_starts(self._chain)
        return self._chain[:-1][is_first[:-1] & ~is_first[1:]]

    def chains(self, wanted: Ids, builder: StackBuilder) -> Chains:
        """Return these of the chains, with rows of `builder` as their frames."""
        is_wanted = find((wanted,), (self._chain,)) != NULL
        chain = self._chain[is_wanted]
        frame = self._frames(self._rows[is_wanted], builder)
        chain, frame = chain[frame != NULL], frame[frame != NULL]
        # One frame stands for all in a row that are alike, such as those of a library without symbols.
        differs = run_starts(chain, frame)
        return Chains(chain[differs], frame[differs])

    def _frames(self, rows: Rows, builder: StackBuilder) -> Rows:
        found = self._export.integers(self._table, "module symbol")
        if not len(rows) or len(found["module"]) <= rows.max():
            return np.full(len(rows), NULL, ROW)
        module, symbol = take(found.pop("module"), rows), take(found.pop("symbol"), rows)
        place = group_ids(module, symbol)
        examples = last_rows(place)
        texts = self._export.texts
        places = zip(module[examples].tolist(), symbol[examples].tolist(), strict=True)
        frames = (_frame(texts.get(module_id), texts.get(symbol_id)) for module_id, symbol_id in places)
        return take(np.array([NULL if frame is None else builder.frame(frame) for frame in frames], ROW), place)


def _frame(module: str | None, symbol: str | None) -> Frame | None:
    """Return None for the kernel's code, and for a note such as "[Broken backtraces]"."""
    if not module or (module.startswith("[") and module != _VDSO):
        return None
    function = None if not symbol or symbol.startswith(_ADDRESS) else symbol.partition("@")[0]
    # The program's files are not at hand, so nothing tells which libraries are the user's.
    owner = owner_of_function(function) if function and is_own_executable(module) else Owner.FRAMEWORK
    return Frame(Language.NATIVE, owner, function=function, module=module)
