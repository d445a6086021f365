"""What is wrong with a trace, and what that weakens."""

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.limits import CLOCK_SKEW_NS
from gpuwhy.causes.program import while_capturing
from gpuwhy.trace.arrays import NULL, take
from gpuwhy.trace.roles import Role

MEANINGS = {
    "untimed-record": "Records with no usable time are left out",
    "dropped-record": "The tracer dropped records, so totals are too low",
    "cut-short": "Processes ended without exit handlers, so their last moments are missing",
    "launch-without-activity": "Launches have no GPU record, so waits for them are unexplained",
    "activity-without-launch": "GPU activities have no launch call, so they belong to no range",
    "clock-skew": "GPU activities start before their launch call, so latencies are unreliable",
}


def damage_counts(graph: Graph) -> dict[str, int]:
    program = graph.program
    calls, activities = program.calls, program.activities
    # A stream under capture takes work from any thread.
    ran = (calls.result <= 0) & ~while_capturing(program.role, calls.process)
    found = {
        "launch-without-activity": program.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH)
        & ran
        & (program.own_activity == NULL),
        "activity-without-launch": (program.launcher == NULL) & (program.stream != NULL),
        "clock-skew": activities.start + CLOCK_SKEW_NS < take(calls.start, program.launcher, 0),
    }
    return {**program.trace.damage, **{kind: int(mask.sum()) for kind, mask in found.items() if mask.any()}}
