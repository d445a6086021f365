"""Tells dispatch, the cost of getting a launch out, from the program's own host work."""

import numpy as np

from gpuwhy.causes.stalls import covered_time
from gpuwhy.columns.arrays import median
from gpuwhy.columns.compact import sparse
from gpuwhy.columns.types import Times
from gpuwhy.findings.context import Context, cached_per_context
from gpuwhy.replay.plan import Scenario
from gpuwhy.support.thresholds import Threshold
from gpuwhy.trace.tables.frames import Language
from gpuwhy.trace.tables.ranges import RangeKind

# In compiled code, a gap between two calls is dispatch up to this length, and the program's own work beyond it. On an
# H100, the gaps of a program on cuBLAS and Thrust were typically 0.7 µs, and 99% were under 20 µs.
_COMPILED_NS: Threshold[int] = 20_000
# This is the same limit for Python. On an H200, an eager PyTorch model with no work of its own had gaps of typically
# 9 µs, and at most 105 µs. On an H100, the share of gaps beyond the limit was 0.1% in a CuPy loop, 1% in eager text
# generation, and 3.5 to 5% in training that also loads data.
_PYTHON_NS: Threshold[int] = 150_000
# The fast, likely and slow scenarios multiply the limit by these. They are a judgement, and far apart because a gap's
# length is weak evidence of what the host did in it.
_DOUBT_FACTORS: Threshold[tuple[float, float, float]] = (3.0, 1.0, 0.25)


def program_work(context: Context, scenario: Scenario = Scenario.LIKELY) -> Times:
    """Return for each call how much of the host code before it is the program's own work. The rest is dispatch."""
    return _program_work(context)[scenario]


@cached_per_context
def _program_work(context: Context) -> dict[Scenario, Times]:
    most_dispatch = _PYTHON_NS if context.software.language == Language.PYTHON else _COMPILED_NS
    gap = _gaps_outside_operators(context)
    return {
        scenario: _beyond_dispatch(context, gap, int(most_dispatch * scenario.pick(*_DOUBT_FACTORS)))
        for scenario in Scenario
    }


def _beyond_dispatch(context: Context, gap: Times, most_dispatch: int) -> Times:
    """Return for each call how much longer its gap is than a typical short one, or 0 if the gap is short itself."""
    is_long = gap > most_dispatch
    rows = np.flatnonzero(is_long)
    # Recording every Python call can by itself make dispatch look like work.
    rows = rows[gap[rows] * context.replayer.untraced_share_of_gaps(rows) > most_dispatch]
    typical_dispatch = median(gap[context.calls & ~is_long]) if len(rows) else 0
    return sparse(rows, gap[rows] - typical_dispatch, len(gap))


def _gaps_outside_operators(context: Context) -> Times:
    """Return for each call the host code before it, less the tracer's stalls and PyTorch's operators."""
    program = context.program
    gap = context.graph.host_gap
    outside: Times = gap - context.graph.tracing_before
    operators = program.trace.ranges.rows(program.trace.ranges.kind == RangeKind.OPERATOR)
    if len(operators):
        outside -= covered_time(program, operators, program.calls.start - gap, program.calls.start)
    np.maximum(outside, 0, out=outside)
    return outside
