"""Competition for copy engines and multiprocessors."""

from dataclasses import dataclass

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.limits import HANDOVER_NS, LATE_NS
from gpuwhy.causes.program import Program
from gpuwhy.trace.arrays import NULL, Array, find, group_ids, order_by, run_starts, take
from gpuwhy.trace.schema import ActivityKind, Direction
from gpuwhy.trace.table import Table, number

CAPACITY = 1000
_MULTIPROCESSORS, _UPLOADS, _DOWNLOADS, _PEER_LINK = range(4)
_WARP, _REGISTER_GRAIN = 32, 8
_UNLIMITED = 1 << 20


@dataclass(frozen=True, eq=False)
class Claims(Table):
    """Per activity: its use of a device's multiprocessors or of one of its copy engines."""

    resource: Array = number("int32", "What it competes for")
    demand: Array = number("int32", "How much of CAPACITY it takes; 0 where it does not compete")
    hold: Array = number("int64", "For how long it keeps others out", "ns")
    queued: Array = number("int64", "When it began to wait for room, or else its start", "ns")
    blocker: Array = number("int32", "The activity that it waited for, if it did")


def device_shares(program: Program) -> Array:
    """Per activity: the share of its device's resident blocks that a kernel's grid fills; 0 where unknown."""
    kernels, devices = program.activities, program.trace.devices
    device = find((devices.device,), (kernels.device,))

    def fitting(limit: Array, need: Array) -> Array:
        available = take(limit, device)
        return np.where((available > 0) & (need > 0), available // np.maximum(need, 1), _UNLIMITED)

    threads = kernels.block_x.astype(np.int64) * kernels.block_y * kernels.block_z
    warps = -(-threads // _WARP)
    registers = -(-kernels.registers.astype(np.int64) // _REGISTER_GRAIN) * _REGISTER_GRAIN * _WARP * warps
    shared = np.maximum(kernels.static_shared, 0) + np.maximum(kernels.dynamic_shared, 0)
    limits = [(devices.max_warps, warps), (devices.max_registers, registers), (devices.max_shared, shared)]
    per_multiprocessor = np.minimum.reduce([fitting(*pair) for pair in [*limits, (devices.max_blocks, np.array(1))]])
    resident = np.maximum(per_multiprocessor, 1) * take(devices.multiprocessors, device)
    blocks = kernels.grid_x.astype(np.float64) * kernels.grid_y * kernels.grid_z
    known = (kernels.kind == ActivityKind.KERNEL) & (resident > 0) & (blocks > 0)
    return np.where(known, np.minimum(blocks / np.maximum(resident, 1), 1), 0)


def claim_hardware(program: Program, ready: Array) -> Claims:
    """`ready` is when each activity could have started for all that is known without the hardware."""
    activities, devices = program.activities, program.trace.devices
    one_engine = take(devices.copy_engines, find((devices.device,), (activities.device,))) == 1
    directions = [activities.direction == d for d in (Direction.UPLOAD, Direction.DOWNLOAD, Direction.PEER)]
    unit = np.select(directions, [_UPLOADS, np.where(one_engine, _UPLOADS, _DOWNLOADS), _PEER_LINK], _MULTIPROCESSORS)
    resource = group_ids(np.where(activities.source_device == NULL, activities.device, activities.source_device), unit)
    demand = np.where(unit == _MULTIPROCESSORS, np.ceil(device_shares(program) * CAPACITY), CAPACITY).astype(np.int32)

    start, end = activities.start, activities.end
    release, full_from, blocker = end.copy(), start.copy(), np.full(len(activities), NULL)
    claimants = np.flatnonzero(demand)
    claimants = claimants[order_by(resource[claimants])]
    for rows in np.split(claimants, np.flatnonzero(run_starts(resource[claimants]))[1:]):
        shares = _core.share_resource(ready[rows], start[rows], end[rows], demand[rows], CAPACITY, HANDOVER_NS)
        demand[rows], release[rows], full_from[rows] = shares[:3]
        blocker[rows] = take(rows, shares[3])

    queued = np.maximum(ready, full_from + 1)
    waited = (demand > 0) & (np.minimum(take(end, blocker), start) - queued > LATE_NS)
    return Claims.of(
        resource=resource,
        demand=demand,
        hold=release - start,
        queued=np.where(waited, queued, start),
        blocker=np.where(waited, blocker, NULL),
    )
