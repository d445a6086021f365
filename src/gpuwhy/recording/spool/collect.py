"""From the spools of a program's processes to one trace."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpuwhy.recording.machine.calibration import stored_costs
from gpuwhy.recording.spool.modules import add_scanned_kernels
from gpuwhy.recording.spool.records import Fact, read_spool
from gpuwhy.recording.spool.tables import Annotation, Process
from gpuwhy.support.progress import stage
from gpuwhy.trace.assemble import Draft
from gpuwhy.trace.model import SETTINGS, Origin, Trace
from gpuwhy.trace.tables.devices import Devices
from gpuwhy.trace.tracers import GPUWHY

_PROCESS_ID_LIMIT = 1 << 22
_TORCH_PROFILER = re.compile(r"torch/autograd/profiler\.py\t\d+\t__exit__")  # it synchronizes there


@dataclass(frozen=True)
class Collected:
    """`trace` is None where no process was traced. `problems` are the recorder's reasons for leaving one out."""

    trace: Trace | None
    problems: list[str]
    notes: list[str]


def origin_here(program: str, started_by_python: bool, is_light: bool = False) -> Origin:
    settings = {name: os.environ[name] for name in SETTINGS if name in os.environ}
    return Origin(GPUWHY, program=program, settings=settings, is_light=is_light, started_by_python=started_by_python)


@stage("Collecting the recording")
def collect(
    folder: Path,
    origin: Origin,
    annotations: Sequence[Annotation] = (),
    since: dict[Path, int] | None = None,
    is_running: bool = False,
) -> Collected:
    """`since` holds how much of each spool has been collected before, and is brought up to date."""
    draft, problems, versions, processes = Draft(), [], set(), set()
    since, used_torch_profiler = {} if since is None else since, False
    for path in sorted(folder.glob("*.spool")):
        spool = read_spool(path, since.get(path, 0))
        since[path] = spool.length
        used_torch_profiler |= any(_TORCH_PROFILER.search(text) for text in spool.texts)
        if spool.ran_out_of_room:
            draft.damage["disk-full"] += 1
        elif spool.facts(Fact.CUPTI_VERSION) and not spool.facts(Fact.FINISHED) and not is_running:
            draft.damage["cut-short"] += 1
        problems += [spool.texts[index] for index in spool.facts(Fact.PROBLEM)]
        versions.update(spool.facts(Fact.CUPTI_VERSION))
        for process in spool.facts(Fact.PROCESS):
            while process in processes:  # after exec, correlation ids start again under the same id
                process += _PROCESS_ID_LIMIT
            processes.add(process)
            Process(spool, process, draft).add(annotations)
    add_scanned_kernels(folder, draft)
    version = "CUPTI " + ", ".join(map(str, sorted(versions)))
    trace = _calibrated(draft.finish(replace(origin, version=version))) if versions else None
    if not trace and draft.damage["disk-full"]:
        problems.append("The temporary folder is full. Set TMPDIR to one with room.")
    notes = []
    if draft.damage["taken-over"]:
        notes.append(
            f"{'torch.profiler' if used_torch_profiler else 'Another profiler'} took CUPTI and got the later records."
        )
    elif used_torch_profiler:
        notes.append("The program ran torch.profiler. gpuwhy got the CUDA records, so PyTorch's own trace has none.")
    return Collected(trace, list(dict.fromkeys(problems)), notes)


def _calibrated(trace: Trace) -> Trace:
    names = trace[Devices].name[np.isin(trace[Devices].device, trace.activities.device[:1])]
    costs = stored_costs(trace.strings[names[0]]) if len(names) else {}
    return replace(trace, origin=replace(trace.origin, calibration=costs))
