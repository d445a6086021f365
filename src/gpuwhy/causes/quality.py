"""What is wrong with a trace, and what that weakens."""

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.limits import CLOCK_SKEW_NS
from gpuwhy.causes.program import while_capturing
from gpuwhy.trace.arrays import NULL, take
from gpuwhy.trace.roles import Role

MEANINGS = {
    "invalid-json": "Events were not valid JSON and are mended; their times hold, but a name may differ",
    "unreadable-record": "Records could not be read and are left out, so totals are too low",
    "cut-off": "The file is cut off, so counts are too low and whole kinds of record may be missing",
    "untimed-record": "Records with no usable time are left out, so totals are too low",
    "unfinished-range": "Ranges were never closed, and are taken to last until the end",
    "dropped-record": "The tracer dropped records, so totals are too low",
    "cut-short": "Processes ended without exit handlers, so their last moments are missing",
    "unread-migration": "Migrations of managed memory are left out; kernel times include the waits for them",
    "no-api-calls": "The file has no API calls, so it cannot show why the GPU was idle",
    "launch-without-activity": "Launches have no GPU record, so GPU time is too low and waits for them are unexplained",
    "activity-without-launch": "GPU activities have no launch call, so they are in no range and gaps before them are "
    "unexplained",
    "clock-offset": "GPU activities are moved to fit the host's clock; their lengths hold, but latencies are estimates",
    "clock-skew": "GPU activities start before their launch call, so their latencies are unreliable",
}


def damage_counts(graph: Graph) -> dict[str, int]:
    program = graph.program
    calls, activities = program.calls, program.activities
    # A stream under capture takes work from any thread.
    ran = (calls.result <= 0) & ~while_capturing(program.role, calls.process)
    launches = program.has_role(Role.LAUNCH, Role.GRAPH_LAUNCH) & ran
    unlaunched = (program.launcher == NULL) & (program.stream != NULL)
    found = {
        "launch-without-activity": launches & (program.own_activity == NULL),
        "activity-without-launch" if len(calls) else "no-api-calls": unlaunched,
        "clock-skew": activities.start + CLOCK_SKEW_NS < take(calls.start, program.launcher, 0),
    }
    return {**program.trace.damage, **{kind: int(mask.sum()) for kind, mask in found.items() if mask.any()}}
