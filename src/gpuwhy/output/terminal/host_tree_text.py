"""The tree of host code, cut down to the lines that fit on a screen and say something."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from gpuwhy.answers.host.tree import HostExplanation, HostNode
from gpuwhy.platforms.host_work import PAUSES, Work
from gpuwhy.platforms.source_files import is_telling

# The tree shows what has this share of the host code, or else a larger one with which it fits in this many lines.
_LEAST_SHARES = (0.02, 0.03, 0.05, 0.1, 0.2)
_MOST_LINES = 28
_LIBRARY_LEVELS = 3  # Below the last of the user's functions, only this many levels are shown.
_DEEPEST_INDENT = 24
# These kinds of work go without saying, or have lines of their own.
_UNMARKED = [work.name.lower() for work in (Work.PROGRAM, Work.DISPATCH, *PAUSES)]


@dataclass
class Branch:
    node: HostNode
    place: int  # The node has this place in the tree's list.
    below: list["Branch"] = field(default_factory=list)
    leads_to_user: bool = False  # It or a branch below it is the user's code.


def tree_lines(result: HostExplanation, work_names: Mapping[str, str]) -> list[tuple[int, str]]:
    """Return the time and the text of each line, with as much detail as fits."""
    for share in _LEAST_SHARES:
        lines = list(_lines(branches_of(result.tree, share * result.host.ns), work_names))
        if len(lines) <= _MOST_LINES:
            break
    # In a long chain of calls the last lines matter most.
    cut = [(lines[_MOST_LINES // 4][0], "…")] if len(lines) > _MOST_LINES else []
    return [*lines[: _MOST_LINES // 4], *cut, *lines[-3 * _MOST_LINES // 4 :]] if cut else lines


def branches_of(nodes: Sequence[HostNode], least_ns: float) -> list[Branch]:
    """Rebuild the tree of the nodes with enough time. A Python library's native code is no concern of its user's."""
    roots: list[Branch] = []
    above: list[Branch] = []
    for place, node in enumerate(nodes):
        del above[node.depth :]
        is_inside_library = node.kind == "native" and above and above[-1].node.kind == "library"
        if len(above) < node.depth or node.ns < least_ns or is_inside_library:
            continue
        branch = Branch(node, place)
        (above[-1].below if above else roots).append(branch)
        above.append(branch)
        for caller in above if node.kind == "user" else ():
            caller.leads_to_user = True
    return roots


def _lines(roots: list[Branch], work_names: Mapping[str, str]) -> Iterator[tuple[int, str]]:
    pending = [(0, 0, "program", branch) for branch in reversed(roots)]
    while pending:
        depth, library_levels, outer_work, branch = pending.pop()
        chain = [branch]
        while _only_passes_on(chain[-1], is_trunk=depth == 0):
            chain.append(chain[-1].below[0])
        work = branch.node.work
        is_news = work not in (outer_work, *_UNMARKED) and not any(link.leads_to_user for link in chain[-1].below)
        text = _chain_text([link.node for link in chain], work_names) + (f"  [{work_names[work]}]" if is_news else "")
        yield branch.node.ns, "  " * min(depth, _DEEPEST_INDENT) + text
        library_levels = 0 if branch.leads_to_user else library_levels + 1
        shown = [below for below in chain[-1].below if library_levels < _LIBRARY_LEVELS]
        pending += [(depth + 1, library_levels, work if is_news else outer_work, below) for below in reversed(shown)]


def _only_passes_on(branch: Branch, is_trunk: bool) -> bool:
    """Tell whether a function shares a line with the only one below it, which has most of its time.

    A library's function does so with another, and a recursive one with itself. So do the user's at the very
    top, which only lead to the loop.
    """
    if len(branch.below) != 1:
        return False
    below = branch.below[0]
    if is_trunk and len(below.below) == 1 and below.below[0].leads_to_user and branch.node.own_ns == 0:
        return True
    if (below.node.name, below.node.file) == (
        branch.node.name,
        branch.node.file,
    ) and below.node.line == branch.node.line:
        return True
    in_libraries = branch.node.kind in ("library", "native") and below.node.kind in ("library", "native", "pause")
    return in_libraries and 4 * below.node.ns >= 3 * branch.node.ns


def _chain_text(chain: list[HostNode], work_names: Mapping[str, str]) -> str:
    """Word a chain by its first and last function, passing over wrappers and other private ones."""
    telling = [node for node in chain if node.kind == "user" or is_telling(node.name)] or chain
    names = [node_text(node, work_names) for node in telling]
    return " → ".join(names if len(names) <= 2 else [names[0], "…", names[-1]])


def node_text(node: HostNode, work_names: Mapping[str, str]) -> str:
    if node.kind == "pause":
        return f"[{work_names[node.name]}]"
    if node.kind == "range":
        return f"range {node.name}"
    if node.kind != "user" or not node.file or not node.line:
        return node.name
    line = f"{PureWindowsPath(node.file).name}:{node.line}"
    return line if node.name == "<module>" else f"{line} in {node.name}"
