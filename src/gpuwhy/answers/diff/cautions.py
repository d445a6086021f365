"""What else differs between two traces, and could pass for a change in the program."""

from collections.abc import Iterator

import numpy as np

from gpuwhy.causes.annotations import annotation_totals
from gpuwhy.columns.types import NULL
from gpuwhy.support.units import listed
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tables.ranges import RangeKind


def cautions_between(first: Trace, second: Trace) -> Iterator[str]:
    yield from _tracing_cautions(first, second)
    before, after = first.origin.settings, second.origin.settings
    is_known_for_both = first.origin.tracer.name == second.origin.tracer.name
    if is_known_for_both and (changed := [name for name in before | after if before.get(name) != after.get(name)]):
        yield f"The runs differ in {listed(changed)}."
    first_gpus, second_gpus = _gpus_used(first), _gpus_used(second)
    if first_gpus and second_gpus and first_gpus != second_gpus:
        yield f"The GPUs differ: {', '.join(first_gpus)} and {', '.join(second_gpus)}."
    if first.damage or second.damage:
        yield "A trace is damaged; its report says how."


def _tracing_cautions(first: Trace, second: Trace) -> Iterator[str]:
    if first.origin.tracer.name != second.origin.tracer.name:
        yield "The tracers differ, and each slows the host by its own amount."
        return
    before, after = _costly_extras(first), _costly_extras(second)
    for which, own, other in (("first", before, after), ("second", after, before)):
        if only := [extra for extra in own if extra not in other]:
            yield f"They were traced differently: only the {which} has {listed(only)}, which slow the host."


def _costly_extras(trace: Trace) -> list[str]:
    """Return what the tracer recorded beyond calls and GPU work."""
    has_operators_in_nvtx = any(total.is_operator for total in annotation_totals(trace).values())
    extras = {
        "operators": (trace.ranges.kind == RangeKind.OPERATOR).any() or has_operators_in_nvtx,
        "Python calls": (trace.ranges.kind == RangeKind.PYTHON_FRAME).any(),
        "stacks": (trace.calls.stack != NULL).any(),
    }
    return [name for name, is_there in extras.items() if is_there]


def _gpus_used(trace: Trace) -> list[str]:
    """Return the names of the GPUs that did any work, sorted and each once."""
    devices = trace[Devices]
    names = devices.name[np.isin(devices.device, trace.activities.device)]
    return sorted({trace.strings[name] for name in names if name != NULL})
