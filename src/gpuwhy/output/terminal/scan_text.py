"""Which kernels copy asynchronously."""

from collections.abc import Sequence

from gpuwhy.answers.scan.async_copy import ScannedKernel
from gpuwhy.answers.scan.scan import Scan
from gpuwhy.output.terminal.screen import Screen
from gpuwhy.platforms.names import short_name
from gpuwhy.support.units import counted, duration

_ROWS_SHOWN = 30
_PROBLEMS_SHOWN = 3
_NAMES = {"tma": "TMA"}
_LABELS = {"nvidia_library": "NVIDIA's", "old_arch": "old GPU", "old_ptx": "old PTX"}


def copies_phrase(kernel: ScannedKernel) -> str:
    if kernel.counts is None:
        return "unknown"
    return ", ".join(f"{_NAMES.get(kind, kind)} ×{count}" for kind, count in kernel.counts.items()) or "none"


def _label(kernel: ScannedKernel) -> str:
    return _LABELS.get(kernel.reason or "", (kernel.reason or "").replace("_", " "))


def show_scan(screen: Screen, scan: Scan, everything: bool) -> None:
    names = {kernel.mangled or kernel.name for kernel in scan.kernels}
    using = {kernel.mangled or kernel.name for kernel in scan.kernels if kernel.async_copy}
    unknown = {kernel.mangled or kernel.name for kernel in scan.kernels if kernel.async_copy is None} - using
    if names:
        verdict = (
            f"{len(using):,} of {counted(len(names), 'kernel')}{' that ran' * bool(scan.memcpy_async)} use async copy"
        )
        verdict += f" on {scan.arch}" * bool(scan.arch) + f"; {len(unknown):,} unknown" * bool(unknown)
    elif scan.cannot_run or scan.memcpy_async:
        verdict = "No kernel ran" if scan.memcpy_async else f"No kernel here runs on {scan.arch}"
    else:
        verdict = "It has no device code. For kernels that it loads or compiles as it runs, use `gpuwhy run --kernels`"
    screen.paragraph(f"{'Partial result: ' * scan.partial}{verdict}.", style="bold")
    if scan.kernels:
        _kernels(screen, scan.kernels, None if everything else _ROWS_SHOWN)
    notes = [f"Not read: {problem}." for problem in scan.problems[: None if everything else _PROBLEMS_SHOWN]]
    if scan.cannot_run:
        count = counted(len(scan.cannot_run), "kernel")
        notes.append(f"There is no code for {scan.arch} in {count}, such as {short_name(scan.cannot_run[0])}.")
    if scan.skipped:
        notes.append(f"Skipped {counted(len(scan.skipped), 'library', 'libraries')} of NVIDIA's.")
    if (differing := scan.differs_from_cuobjdump) is not None:
        disagreement = f"cuobjdump differs on {', '.join(differing[:_PROBLEMS_SHOWN])}; its counts are shown."
        notes.append(disagreement if differing else "cuobjdump agrees.")
    if calls := scan.memcpy_async:
        notes.append(
            f"Apart from these: {counted(calls.calls, 'cudaMemcpyAsync call')}, copying for "
            f"{duration(calls.gpu_ns)}. Those are transfers that the host queues; async copy is a kernel loading "
            "its own shared memory."
        )
    for number, note in enumerate(notes):
        if not number:
            screen.line()
        screen.paragraph(note, style="yellow" if note.startswith("Not read") else "")


def _kernels(screen: Screen, kernels: Sequence[ScannedKernel], most: int | None) -> None:
    ran = kernels[0].gpu_ns is not None
    using = {kernel.name for kernel in kernels if kernel.async_copy}
    rows: dict[tuple[object, ...], list[ScannedKernel]] = {}
    for kernel in (
        kernels if ran else sorted(kernels, key=lambda kernel: (kernel.name not in using, short_name(kernel.name)))
    ):
        rows.setdefault((kernel.name, kernel.variant, copies_phrase(kernel), kernel.reason), []).append(kernel)
    shown, table = list(rows.values())[:most], []
    for first, *others in shown:
        name = short_name(first.name, max(screen.width - 70, 24)) + f" (variant {first.variant})" * bool(first.variant)
        time = (f"{first.launches:,}", duration(first.gpu_ns or 0)) if ran else ()
        archs = " ".join(kernel.arch or "-" for kernel in (first, *others))
        table.append((name, *time, copies_phrase(first), archs, _label(first)))
    screen.line()
    screen.table(
        [("kernel", *("runs", "GPU time") * ran, "async copy", "code for", "why"), *table], f"<{'>>' * ran}<<<", True
    )
    if len(shown) < len(rows):
        screen.line(f"  and {len(rows) - len(shown):,} more; --all shows them")
    notes = {_label(first): first.explanation for first, *_ in shown if first.explanation}
    if ran and any(first.variant for first, *_ in shown):
        notes["variant"] = "different code ran under one name; the runs and the time are those of all variants together"
    for number, (label, text) in enumerate(notes.items()):
        if not number:
            screen.line()
        screen.paragraph(f"{label}: {text}.", "  ")
