"""Tells the cost of getting a launch out from the program's own host work."""

import numpy as np

from gpuwhy.causes.stalls import covered_time
from gpuwhy.columns.arrays import Array, median
from gpuwhy.columns.compact import sparse
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.replay.plan import Scenario
from gpuwhy.trace.tables.ranges import RangeKind

# The most that one launch plausibly costs outside CUDA: in a compiled library, and in a Python framework.
_COMPILED_NS = 20_000
_PYTHON_NS = 150_000


def program_work(context: Context, scenario: Scenario = Scenario.LIKELY) -> Array:
    """Per call: how much of the host code before it is the program's own work. The rest is dispatch."""
    return _program_work(context)[scenario]


@cached_per_context
def _program_work(context: Context) -> dict[Scenario, Array]:
    in_python = context.dialect != "cuda" or context.program.trace.origin.program.lower().startswith("python")
    gap, work = _outside_operators(context), {}
    for scenario in Scenario:
        plausible = int((_PYTHON_NS if in_python else _COMPILED_NS) * scenario.pick(3, 1, 0.25))
        is_long = gap > plausible
        rows = np.flatnonzero(is_long)
        # Recording every Python call can by itself make dispatch look like work.
        rows = rows[gap[rows] * context.replayer.untraced_share_of_gaps(rows) > plausible]
        work[scenario] = sparse(
            rows, gap[rows] - median(gap[context.calls & ~is_long] if len(rows) else rows), len(gap)
        )
    return work


def _outside_operators(context: Context) -> Array:
    program, gap = context.program, context.graph.host_gap
    ranges, start = program.trace.ranges, program.calls.start
    outside: Array = gap - context.graph.tracing_before
    if len(operators := ranges.rows(ranges.kind == RangeKind.OPERATOR)):
        outside -= covered_time(program, operators, start - gap, start)
    return np.maximum(outside, 0, out=outside)
