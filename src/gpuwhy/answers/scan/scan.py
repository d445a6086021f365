"""Which kernels copy asynchronously within themselves."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gpuwhy import _core
from gpuwhy.answers.result import Result
from gpuwhy.answers.scan.async_copy import ScannedKernel, described, recorded_code
from gpuwhy.binary.architectures import capability_of, chosen_for
from gpuwhy.binary.containers import HEAD_BYTES, Finder, may_hold_code
from gpuwhy.binary.cuobjdump import CrossCheck
from gpuwhy.binary.kernels import KernelCode, kernels_of
from gpuwhy.columns.arrays import group_ids, sum_by, take
from gpuwhy.columns.types import NULL
from gpuwhy.platforms.names import bare_kernel, is_from_nvidia, without_signature
from gpuwhy.platforms.roles import Role, role_of
from gpuwhy.support.errors import GpuwhyError, UnknownFormatError
from gpuwhy.support.progress import stage
from gpuwhy.trace.model import Trace
from gpuwhy.trace.tables.activities import ActivityKind
from gpuwhy.trace.tables.devices import Devices

_SAVED_TRACE = b"gpuwhy.json"
_NOT_SCANNED = {
    "nvidia_library": "in one of NVIDIA's libraries, which are not scanned",
    "not_scanned": "its code is not at hand; record with `gpuwhy run --kernels`, or name its binary too",
}


@dataclass(frozen=True)
class AsyncCopyCalls:
    """cudaMemcpyAsync and its kin, and the time of their copies."""

    calls: int
    gpu_ns: int


@dataclass(frozen=True)
class Scan(Result):
    """A partial scan lacks what `problems` names. With a trace, `kernels` are those that ran, longest first."""

    kernels: tuple[ScannedKernel, ...]
    arch: str | None
    cannot_run: tuple[str, ...]
    partial: bool
    problems: tuple[str, ...]
    skipped: tuple[str, ...]
    differs_from_cuobjdump: tuple[str, ...] | None
    memcpy_async: AsyncCopyCalls | None

    def unmet(self, kernel: str) -> str | None:
        """Why `--require KERNEL` fails, or None if every kernel that matches copies asynchronously."""

        def named(name: str, mangled: str | None, exactly: bool) -> bool:
            if exactly:
                return kernel in (name, mangled, without_signature(name), bare_kernel(name))
            return kernel.lower() in without_signature(name).lower()

        for exactly in (True, False):
            if stranded := [name for name in self.cannot_run if named(name, None, exactly)]:
                return f"{without_signature(stranded[0])} has no code that runs on {self.arch}"
            matches = [found for found in self.kernels if named(found.name, found.mangled, exactly)]
            if lacking := [found for found in matches if not found.async_copy]:
                verdict = "is unknown" if lacking[0].async_copy is None else "has no async copy"
                return f"{without_signature(lacking[0].name)} {verdict}" + f" on {lacking[0].arch}" * bool(
                    lacking[0].arch
                )
            if matches:
                return "the scan is partial" if self.partial else None
        return f"no kernel matches '{kernel}'"


@stage("Scanning")
def scan(
    *sources: str | os.PathLike[str] | Trace,
    arch: str | None = None,
    cross_check: bool = False,
    range: str | None = None,
) -> Scan:
    """`sources` are binaries or folders, and at most one trace. `arch` is an architecture or a GPU's name."""
    capability, check = capability_of(arch) if arch else None, CrossCheck() if cross_check else None
    finder = Finder(check)
    traces = [trace for source in sources if (trace := _add(finder, source))]
    if len(traces) > 1 or not sources or (range is not None and not traces):
        raise GpuwhyError("Name binaries to scan, or one trace, or both. --range needs a trace.")
    if finder.problems and not finder.images and not traces:
        raise GpuwhyError(f"No device code could be read. {finder.problems[0]}.")
    code, stranded, calls = kernels_of(finder.images), list[str](), None
    if traces and capability is None:
        devices = traces[0][Devices].rows(np.isin(traces[0][Devices].device, traces[0].activities.device))
        capability = int(devices.compute_capability.max(initial=0)) or None
    if capability:
        code, stranded = chosen_for(code, capability)
    kernels = described(code)
    if traces:
        from gpuwhy.analysis import Analysis
        from gpuwhy.answers.records import within

        trace, stranded = within(Analysis(traces[0]), range), []
        kernels, calls = _kernels_that_ran(trace, code), _async_calls(trace)
    return Scan(
        kernels=tuple(kernels),
        arch=f"sm_{capability}" if capability else None,
        cannot_run=tuple(map(_core.demangle, stranded)),
        partial=bool(finder.problems),
        problems=tuple(dict.fromkeys(finder.problems)),
        skipped=tuple(finder.skipped),
        differs_from_cuobjdump=tuple(check.differences) if check else None,
        memcpy_async=calls,
    )


def _add(finder: Finder, source: str | os.PathLike[str] | Trace) -> Trace | None:
    """Returns it where it is a trace."""
    if isinstance(source, Trace):
        return source
    path = Path(source)
    try:
        head = b""
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(HEAD_BYTES)
        if path.is_dir() or (may_hold_code(head) and not head[30:].startswith(_SAVED_TRACE)):
            finder.add_path(path)
            return None
    except OSError as error:
        raise GpuwhyError(f"Cannot read {source}: {error.strerror or error}.") from error
    from gpuwhy.readers.loading import load

    try:
        trace = load(source)
    except UnknownFormatError as error:
        raise GpuwhyError(
            f"{source} is neither a binary nor a trace. Name a compiled program, library, cubin or PTX file; "
            "for a script, use `gpuwhy run --kernels`."
        ) from error
    if trace.is_summary:
        raise GpuwhyError(f"{source} is a log of totals, with no device code. Scan the program's binary.")
    return trace


def _kernels_that_ran(trace: Trace, code: list[KernelCode]) -> list[ScannedKernel]:
    known: dict[str | None, list[ScannedKernel]] = {}
    for kernel in described(recorded_code(trace)) or described(code):
        for key in {kernel.mangled, kernel.name}:  # PyTorch's traces have only demangled names
            known.setdefault(key, []).append(kernel)
    runs = trace.activities.rows(trace.activities.kind == ActivityKind.KERNEL)
    group = group_ids(runs.name, runs.mangled)
    _, examples, launches = np.unique(group, return_index=True, return_counts=True)
    times, found = sum_by(group, runs.duration, len(examples)), []
    for one in np.argsort(-times, kind="stable"):
        name, mangled = (
            None if c[examples[one]] == NULL else trace.strings[c[examples[one]]] for c in (runs.name, runs.mangled)
        )
        reason = "nvidia_library" if is_from_nvidia(name or "") else "not_scanned"
        unknown = ScannedKernel(name or "", mangled, None, None, None, reason, _NOT_SCANNED[reason])
        for version in known.get(mangled or name, [unknown]):
            found.append(replace(version, launches=int(launches[one]), gpu_ns=int(times[one])))
    return found


def _async_calls(trace: Trace) -> AsyncCopyCalls:
    from gpuwhy.answers.records import launch_rows

    names = [name for name in np.unique(trace.calls.name) if role_of(trace.strings[name]) == Role.ASYNC_COPY]
    calls = np.isin(trace.calls.name, names)
    return AsyncCopyCalls(
        int(calls.sum()), int(trace.activities.duration[take(calls, launch_rows(trace), False)].sum())
    )
