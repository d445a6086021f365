"""One API function, kernel or single event: why this long, why this late."""

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.explain.activity import ActivityExplanation, explain_activities
from gpuwhy.answers.explain.call import CallExplanation, explain_calls
from gpuwhy.answers.summary_log import SummaryExplanation, explain_summary
from gpuwhy.causes import lookup
from gpuwhy.columns.arrays import Array, take
from gpuwhy.platforms.names import plain_function
from gpuwhy.support.errors import GpuwhyError
from gpuwhy.support.progress import stage


@stage("Explaining")
def explain(
    analysis: Analysis, name: str, range_name: str | None = None
) -> CallExplanation | ActivityExplanation | SummaryExplanation:
    if analysis.trace.is_summary:
        return explain_summary(analysis.trace, name, range_name)
    program = analysis.graph.program
    scope = analysis.scope(range_name)

    def in_scope(named: Array, owned: Array) -> Array:
        if not (named & owned).any():
            raise GpuwhyError(f"{name} occurs only outside the range '{range_name}'. Leave out --range.")
        return np.flatnonzero(named & owned)

    if name.startswith("@"):
        calls = lookup.call_with_id(program, name)
        rows, own = in_scope(calls, scope.calls), np.flatnonzero(take(calls, program.launcher, False))
        return explain_calls(analysis.context(scope), rows, explain_activities(scope, own) if len(own) else None)
    if (calls := lookup.calls_named(program, name)).any():
        return explain_calls(analysis.context(scope), in_scope(calls, scope.calls))
    if (activities := lookup.activities_named(program, name)).any():
        return explain_activities(scope, in_scope(activities, scope.activities))
    functions = [plain_function(program.strings[index]) for index in np.unique(program.calls.name)]
    nearest = lookup.suggestion(name, functions + lookup.activity_names(program))
    raise GpuwhyError(f"No call, kernel or copy matches '{name}'. {nearest}")
