"""How much copying hides behind kernels, why the rest does not, and what would."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis import Analysis
from gpuwhy.answers.overlap.pipeline import PipelineSweep, sweep
from gpuwhy.answers.result import Result
from gpuwhy.answers.summary_log import require_copy_times
from gpuwhy.causes.edges import Edge
from gpuwhy.causes.lookup import event_id
from gpuwhy.causes.scope import Scope
from gpuwhy.columns.arrays import Array, first_at_or_after, last_at_or_before, take
from gpuwhy.columns.intervals import Intervals
from gpuwhy.columns.types import NULL
from gpuwhy.findings.copies import link_assumption
from gpuwhy.replay.machine import Machine
from gpuwhy.support.progress import stage
from gpuwhy.trace.tables.activities import ActivityKind, Direction, Memory
from gpuwhy.trace.tables.devices import Devices

_DIRECTIONS = (Direction.UPLOAD, Direction.DOWNLOAD, Direction.PEER)
_GAPS_BETWEEN_KERNELS = 0.05  # a copy that is exposed no more than this needs no reason
_REASONS = ("pageable", "default_stream", "same_stream", "sync", "event", "copy_bound", "issue_order", "no_kernel")


@dataclass(frozen=True)
class DirectionTotal:
    """`engine_use` is the share of the wall time in which such a copy ran, averaged over the devices that made any."""

    direction: str
    copies: int
    bytes: int
    hidden_ns: int
    exposed_ns: int
    engine_use: float


@dataclass(frozen=True)
class Exposure:
    reason: str
    copies: int
    exposed_ns: int
    worst: str | None


@dataclass(frozen=True)
class Overlap(Result):
    """Copy time is hidden while a kernel runs on the same device. A typical activity is the median by time spent."""

    range: str | None
    wall_ns: int
    copies_per_kernel: float | None
    typical_upload_ns: int | None
    typical_kernel_ns: int | None
    hidden_copy_ns: int
    exposed_copy_ns: int
    directions: tuple[DirectionTotal, ...]
    exposures: tuple[Exposure, ...]
    sweep: PipelineSweep | None


@stage("Looking at the copies")
def overlap(analysis: Analysis, range_name: str | None = None) -> Overlap:
    require_copy_times(analysis.trace)
    scope = analysis.scope(range_name)
    activities = analysis.graph.program.activities
    is_kernel = np.isin(activities.kind, (ActivityKind.KERNEL, ActivityKind.GRAPH))
    copies = np.flatnonzero(scope.activities & np.isin(activities.direction, _DIRECTIONS))
    these, hidden = activities.rows(copies), np.zeros(len(copies), np.int64)
    for device in np.unique(these.device):
        running, rows = is_kernel & (activities.device == device), these.device == device
        hidden[rows] = Intervals(activities.start[running], activities.end[running]).overlap(
            these.start[rows], these.end[rows]
        )
    exposed = these.duration - hidden
    notable = exposed > _GAPS_BETWEEN_KERNELS * these.duration

    directions = []
    for direction in (d for d in _DIRECTIONS if d in these.direction):
        rows = these.direction == direction
        on_device = [rows & (these.device == device) for device in np.unique(these.device[rows])]
        use = np.mean([Intervals(these.start[r], these.end[r]).length for r in on_device]) / max(scope.wall_ns, 1)
        sums = (int(values[rows].sum()) for values in (np.maximum(these.bytes, 0), hidden, exposed))
        size, hidden_ns, exposed_ns = sums
        directions.append(
            DirectionTotal(direction.name.lower(), int(rows.sum()), size, hidden_ns, exposed_ns, float(use))
        )
    upload = _typical(these.duration[these.direction == Direction.UPLOAD])
    kernel = _typical(activities.duration[scope.activities & is_kernel])
    return Overlap(
        range=range_name,
        wall_ns=scope.wall_ns,
        copies_per_kernel=kernel / upload if upload and kernel else None,
        typical_upload_ns=upload,
        typical_kernel_ns=kernel,
        hidden_copy_ns=int(hidden.sum()),
        exposed_copy_ns=int(exposed.sum()),
        directions=tuple(directions),
        exposures=_exposures(scope, np.flatnonzero(is_kernel), copies[notable], exposed[notable]),
        sweep=_sweep(analysis.steps(range_name) or scope, analysis.replayer.machine, is_kernel),
    )


def _typical(durations: Array) -> int | None:
    ordered = np.sort(durations)
    return int(ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]) if len(ordered) else None


def _exposures(scope: Scope, kernels: Array, copies: Array, exposed: Array) -> tuple[Exposure, ...]:
    """A copy could have run beside the kernel before it or the one after. The reason is what kept them apart."""
    graph, program, activities = scope.graph, scope.graph.program, scope.graph.program.activities
    kernels = kernels[scope.activities[kernels]]
    place = (activities.device[kernels], activities.start[kernels], activities.device[copies], activities.start[copies])
    before, after = take(kernels, last_at_or_before(*place)), take(kernels, first_at_or_after(*place))
    origin, via, _ = graph.through_markers(graph.nodes.activity_start(copies))
    _, next_via, _ = graph.through_markers(graph.nodes.activity_start(np.where(after == NULL, copies, after)))
    call = program.launcher[copies]
    blocked = np.isin(graph.timeline.via[graph.nodes.call_ends], (Edge.WAIT, Edge.TRANSFER))
    blocked_before = np.append(0, np.cumsum(blocked))

    def in_its_stream(kernel: Array) -> Array:
        mask: Array = take(program.stream, kernel) == program.stream[copies]
        return mask

    def host_waited(kernel: Array) -> Array:
        other = take(program.launcher, kernel)
        mask: Array = (other != NULL) & (call != NULL) & (blocked_before[call] != blocked_before[other])
        return mask

    synced_before, synced_after = host_waited(before), host_waited(after)
    follows_a_copy = take(activities.kind, graph.nodes.activity_of(origin)) == ActivityKind.COPY
    cases = {
        "pageable": program.host_memory[copies] == Memory.PAGEABLE,
        "no_kernel": (before == NULL) & (after == NULL),
        "default_stream": (via == Edge.DEFAULT_STREAM) | (next_via == Edge.DEFAULT_STREAM),
        "same_stream": in_its_stream(before) & ~synced_before | in_its_stream(after) & ~synced_after,
        "event": (via == Edge.EVENT) | (next_via == Edge.EVENT),
        "copy_bound": follows_a_copy & ((after == NULL) | synced_after),
        "sync": synced_before & ((after == NULL) | synced_after)
        | synced_after & (before == NULL)
        | take(graph.blocks_on_copy, call, False),
    }
    reason = np.select(list(cases.values()), [_REASONS.index(name) for name in cases], _REASONS.index("issue_order"))
    found = []
    for index in np.unique(reason):
        rows = np.flatnonzero(reason == index)
        worst = int(call[rows[np.argmax(exposed[rows])]])
        found.append(
            Exposure(
                _REASONS[index],
                len(rows),
                int(exposed[rows].sum()),
                None if worst == NULL else event_id(program, worst),
            )
        )
    return tuple(sorted(found, key=lambda exposure: -exposure.exposed_ns))


def _sweep(scope: Scope, machine: Machine, is_kernel: Array) -> PipelineSweep | None:
    """For one instance's work on its busiest device, with every copy pinned."""
    program, activities = scope.graph.program, scope.graph.program.activities
    if not (scope.activities & is_kernel).any():
        return None
    devices_used, device_of = np.unique(activities.device, return_inverse=True)
    device = devices_used[np.bincount(device_of, activities.duration * scope.activities).argmax()]
    rows = scope.activities & (activities.device == device)
    pageable = program.host_memory == Memory.PAGEABLE

    def copying(direction: Direction, gbps: float) -> float:
        lengths = np.where(pageable, np.minimum(activities.bytes / gbps, activities.duration), activities.duration)
        return float(lengths[rows & (activities.direction == direction)].sum()) / len(scope)

    upload, download = (
        copying(Direction.UPLOAD, machine.costs.upload_gbps),
        copying(Direction.DOWNLOAD, machine.costs.download_gbps),
    )
    kernels = Intervals(activities.start[rows & is_kernel], activities.end[rows & is_kernel]).length / len(scope)
    if not upload and not download:
        return None
    devices = program.trace[Devices]
    one_engine = bool((devices.copy_engines[devices.device == device] == 1).any())
    assumption = "the work splits into equal independent chunks, and the host adds nothing"
    if pageable[rows].any():
        assumption += f"; {link_assumption(machine.costs.upload_gbps, machine.link_source)}"
    return sweep((upload, kernels, download), machine.costs, one_engine, scope.wall_ns // len(scope), assumption)
