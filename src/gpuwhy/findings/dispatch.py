"""Tells the cost of getting a launch out from the program's own host work."""

import numpy as np

from gpuwhy.causes.stalls import covered_time
from gpuwhy.findings.case import Case, once
from gpuwhy.replay.plan import Lean
from gpuwhy.trace.arrays import Array, median
from gpuwhy.trace.schema import RangeKind

# The most that one launch plausibly costs outside CUDA: in a compiled library, and in a Python framework.
_COMPILED_NS = 20_000
_PYTHON_NS = 150_000


@once
def _outside_operators(case: Case) -> Array:
    program, gap = case.program, case.graph.host_gap
    ranges, start = program.trace.ranges, program.calls.start
    inside = covered_time(program, ranges.rows(ranges.kind == RangeKind.OPERATOR), start - gap, start)
    outside: Array = np.maximum(gap - inside - case.graph.tracing[case.graph.nodes.call_starts], 0)
    return outside


def program_work(case: Case, lean: Lean = Lean.LIKELY) -> Array:
    """Per call: how much of the host code before it is the program's own work. The rest is dispatch."""
    in_python = case.dialect != "cuda" or case.program.trace.origin.program.lower().startswith("python")
    plausible = (_PYTHON_NS if in_python else _COMPILED_NS) * lean.pick(3, 1, 0.25)
    gap = _outside_operators(case)
    # Recording every Python call can by itself make dispatch look like work.
    untraced = gap * case.replayer.untraced_share_of_gaps
    return np.where(untraced > plausible, gap - median(gap[case.calls & (gap <= plausible)]), 0)
