"""What is wrong with a trace, and what that weakens."""

from gpuwhy.causes.graph import Graph
from gpuwhy.causes.program import while_capturing
from gpuwhy.columns.arrays import Array, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.latencies import CLOCK_SKEW_NS
from gpuwhy.platforms.roles import Role
from gpuwhy.trace.tables.activities import ActivityKind

_LONG_DELAY_NS = 1_000_000
_NOTABLE_SHARE = 0.1

MEANINGS = {
    "invalid-json": "Events were not valid JSON and are mended; their times hold, but a name may differ",
    "unreadable-record": "Records could not be read and are left out, so totals are too low",
    "cut-off": "The file is cut off, so counts are too low and whole kinds of record may be missing",
    "untimed-record": "Records with no usable time are left out, so totals are too low",
    "unfinished-range": "Ranges were never closed, and are taken to last until the end",
    "dropped-record": "The tracer dropped records, so totals are too low",
    "cut-short": "Processes ended without exit handlers, so up to their last second is missing",
    "disk-full": "The temporary folder filled up, so processes were recorded only until then; set TMPDIR",
    "taken-over": "Another profiler took CUPTI over, so processes were recorded only until then",
    "unread-migration": "Migrations of managed memory are left out; kernel times include the waits for them",
    "no-api-calls": "The file has no API calls, so it cannot show why the GPU was idle",
    "launch-without-activity": "Launches have no GPU record, so GPU time is too low and waits for them are unexplained",
    "activity-without-launch": "GPU activities have no launch call, so they are in no range and gaps before them are "
    "unexplained",
    "unexplained-delay": "GPU activities start long after every known cause, as behind work that was not recorded",
    "clock-offset": "GPU activities are moved to fit the host's clock; their lengths hold, but latencies are estimates",
    "clock-skew": "GPU activities start before their launch call, so their latencies are unreliable",
}


def unexplained_delays(graph: Graph) -> Array:
    """A sampled trace, a graph with unrecorded nodes and another program on the GPU all look like this."""
    program, activities = graph.program, graph.program.activities
    since = take(graph.time, graph.timeline.previous[graph.nodes.activity_starts], 0)
    has_reason = take(graph.blocks_on_copy, program.launcher, True) | (activities.kind == ActivityKind.HOST_FUNCTION)
    late: Array = ~has_reason & (activities.start - since > _LONG_DELAY_NS)
    waiting, work = Intervals(since[late], activities.start[late]), Intervals(activities.start, activities.end)
    idle = waiting.length - int(work.overlap(waiting.start, waiting.end).sum())
    return late & (idle > _NOTABLE_SHARE * (int(activities.end.max(initial=0)) - int(graph.startup.sum())))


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
        "unexplained-delay": unexplained_delays(graph),
    }
    return {**program.trace.damage, **{kind: int(mask.sum()) for kind, mask in found.items() if mask.any()}}
