"""HolisticTraceAnalysis loads a folder of PyTorch profiles, and finds the critical path of one step."""

import sys

from hta.trace_analysis import TraceAnalysis

_, is_found = TraceAnalysis(trace_dir=sys.argv[1]).critical_path_analysis(0, "ProfilerStep", 1)
sys.exit(not is_found)
