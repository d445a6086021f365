"""The repairs that a trace gets before its graph is built."""

from gpuwhy.causes.clocks import realigned
from gpuwhy.causes.program import Program, join_records
from gpuwhy.trace.model import Trace


def repaired_program(trace: Trace) -> Program:
    """Join a trace's records. Where they contradict one another, the program holds a mended copy of the trace."""
    program = join_records(trace)
    if mended := realigned(program):
        program = join_records(mended)
    return program
