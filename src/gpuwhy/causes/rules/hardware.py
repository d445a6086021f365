"""Competition for copy engines and multiprocessors."""

from dataclasses import dataclass

import numpy as np

from gpuwhy import _core
from gpuwhy.causes.program import Program
from gpuwhy.columns.arrays import Array, as_slice, find, group_ids, last_rows, null_where, rows_where, split_by, take
from gpuwhy.columns.compact import constant, sparse, sparsened
from gpuwhy.columns.table import Table, number
from gpuwhy.columns.types import NULL, ROW
from gpuwhy.platforms.latencies import HANDOVER_NS, LATE_NS
from gpuwhy.trace.tables.activities import Activities, ActivityKind, Direction
from gpuwhy.trace.tables.devices import Devices

CAPACITY = 1000
_MULTIPROCESSORS, _UPLOADS, _DOWNLOADS, _PEER_LINK = range(4)
_WARP, _REGISTER_GRAIN = 32, 8
_UNLIMITED = 1 << 20


@dataclass(frozen=True, eq=False)
class Claims(Table):
    """Per activity: its use of a device's multiprocessors or of one of its copy engines."""

    resource: Array = number("int32", "What it competes for")
    demand: Array = number("int32", "How much of CAPACITY it takes; 0 where it does not compete")
    extra_hold: Array = number(
        "int64", "For how long after its end it keeps others out; negative if it lets them in early", "ns"
    )
    waited: Array = number("int64", "For how long it waited for room", "ns")
    blocker: Array = number("int32", "The activity that it waited for, if it did")


def device_shares(program: Program) -> Array:
    """Per activity: the share of its device's resident blocks that a kernel's grid fills; 0 where unknown."""
    kernels, devices = program.activities, program.trace[Devices]
    limiting = ("device", "block_x", "block_y", "block_z", "registers", "static_shared", "dynamic_shared")
    shape = group_ids(*(getattr(kernels, column) for column in limiting))
    resident = take(_resident_blocks(devices, kernels.rows(last_rows(shape))), shape)
    blocks = kernels.grid_x.astype(np.float64) * kernels.grid_y * kernels.grid_z
    known = (kernels.kind == ActivityKind.KERNEL) & (resident > 0) & (blocks > 0)
    shares: Array = np.minimum(blocks / np.maximum(resident, 1), 1) * known
    return shares


def _resident_blocks(devices: Devices, kernels: Activities) -> Array:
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
    resident: Array = np.maximum(per_multiprocessor, 1) * take(devices.multiprocessors, device)
    return resident


def _demands(program: Program) -> tuple[Array, Array]:
    """Per activity: the resource that it wants, and how much of it."""
    activities, devices = program.activities, program.trace[Devices]
    one_engine = take(devices.copy_engines, find((devices.device,), (activities.device,))) == 1
    unit = np.full(len(activities), _MULTIPROCESSORS, np.int8)
    unit[activities.direction == Direction.UPLOAD] = _UPLOADS
    unit[(activities.direction == Direction.DOWNLOAD) & one_engine] = _UPLOADS
    unit[(activities.direction == Direction.DOWNLOAD) & ~one_engine] = _DOWNLOADS
    unit[activities.direction == Direction.PEER] = _PEER_LINK
    resource = group_ids(np.where(activities.source_device == NULL, activities.device, activities.source_device), unit)
    demand = np.ceil(device_shares(program) * CAPACITY).astype(np.int32)
    demand[unit != _MULTIPROCESSORS] = CAPACITY
    return resource, demand


def claim_hardware(program: Program, ready: Array) -> Claims:
    """`ready` is when each activity could have started for all that is known without the hardware."""
    resource, demand = _demands(program)
    start, end = program.activities.start, program.activities.end
    release, full_from, blocker = end.copy(), start.copy(), np.full(len(start), NULL, ROW)
    for rows in split_by(resource, rows_where(demand != 0)):
        ready_at, starts, ends, wanted = (np.ascontiguousarray(take(c, rows)) for c in (ready, start, end, demand))
        if (ready_at[1:] >= ends[:-1]).all() and (starts[1:] > ends[:-1]).all() and (ends > starts).all():
            continue  # each had the resource to itself
        shares = _core.share_resource(ready_at, starts, ends, wanted, CAPACITY, HANDOVER_NS)
        places = as_slice(rows) or rows.astype(np.intp)
        demand[places], release[places], full_from[places], blocker[places] = *shares[:3], take(rows, shares[3])

    blocked = np.flatnonzero((blocker != NULL) & (demand > 0))
    since = np.maximum(ready[blocked], full_from[blocked] + 1)
    delay = (start[blocked] - since) * (np.minimum(end[blocker[blocked]], start[blocked]) - since > LATE_NS)
    waited = sparse(blocked, delay, len(start))
    blocker = null_where(waited == 0, blocker) if delay.any() else constant(NULL, len(start))
    return Claims.of(
        resource=resource, demand=demand, extra_hold=sparsened(release - end), waited=waited, blocker=blocker
    )
