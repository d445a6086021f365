"""Counts the asynchronous copies in each kernel and in the functions that it calls, or gives the reason for none."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from gpuwhy.binary.code import ASYNC_COPY_SINCE, COPIES, Arch, Function, Image

# The driver supplies these. On sm_120, some bulk and tensor copies are such a call and no instruction.
_FROM_THE_DRIVER = re.compile(r"vprintf|malloc|free|__assertfail|_*cuda|cnp|__nv_|__u?[fd]div|__profile")
_DRIVER_COPY = re.compile(r"__cuda_syscall_cp_(?:reduce_)?async_bulk(?!_prefetch)(?P<tensor>_tensor)?")

REASONS = {
    "old_arch": "built for a GPU older than sm_80, which has no async copy",
    "old_ptx": "compiled from PTX for a GPU older than sm_80; use -arch=sm_80 or later",
    "fell_back": "memcpy_async seems to have fallen back to plain loads; it needs a type aligned to 4 bytes or more",
    "nothing_committed": "commits async copies but starts none; they must go from global to shared memory, aligned",
    "by_hand": "stages global memory in shared memory by hand, which nvcc never converts; use cuda::memcpy_async",
    "unknown_encoding": "gpuwhy does not know this architecture's encoding; try --cross-check",
    "unresolved_call": "calls a function that is not here; scan the linked program",
    "indirect_call": "calls through a pointer, which may lead to a function that copies asynchronously",
}


@dataclass(frozen=True)
class KernelCode:
    """This is what the code of one kernel for one architecture shows."""

    mangled: str
    arch: Arch
    counts: tuple[int, ...] | None  # It has a count for each of COPIES, or is None if they are unknown.
    reason: str | None  # This key of REASONS says why it has no copies, or why they are unknown.
    source: str = field(default="", compare=False)


class _Definition(NamedTuple):
    image: Image
    function: Function


class _Reach(NamedTuple):
    """This is the code that a function can run, itself included."""

    functions: list[Function]
    missing: list[str]  # These functions are called, and no image has them.


# The device functions of all images, by architecture and name, are what a call from one image to another can reach.
_Linkable: TypeAlias = dict[tuple[Arch, str], _Definition]


def kernels_of(images: list[Image]) -> list[KernelCode]:
    """Return the kernels of all images. One that many objects have alike, as a template does, is listed once."""
    definitions = [_Definition(image, function) for image in images for function in image.functions.values()]
    device_functions = (definition for definition in definitions if not definition.function.is_kernel)
    linkable = {(definition.image.arch, definition.function.name): definition for definition in device_functions}
    # On these architectures, a call through a pointer could reach a copy.
    with_copying_target = {
        target.image.arch
        for target in linkable.values()
        if target.function.address_is_taken and _reaches_a_copy(target, linkable)
    }
    found = [
        _kernel(definition, linkable, pointer_may_copy=definition.image.arch in with_copying_target)
        for definition in definitions
        if definition.function.is_kernel
    ]
    # A linked library keeps its relocatable code too, whose calls are not resolved.
    answered = {(kernel.mangled, kernel.arch) for kernel in found if kernel.counts is not None}
    telling = (kernel for kernel in found if kernel.counts is not None or (kernel.mangled, kernel.arch) not in answered)
    return list(dict.fromkeys(telling))


def _reaches_a_copy(start: _Definition, linkable: _Linkable) -> bool:
    return any(function.copies for function in _reach(start, linkable).functions)


def _reach(start: _Definition, linkable: _Linkable) -> _Reach:
    """Follow the calls of a function. A kernel that it launches is not part of it."""
    reach = _Reach([], [])
    pending = [start]
    seen = {start.function.name}
    while pending:
        image, function = pending.pop()
        reach.functions.append(function)
        for name in function.callees - seen:
            seen.add(name)
            own = image.functions.get(name)
            callee = _Definition(image, own) if own else linkable.get((image.arch, name))
            if callee is None:
                if not name.startswith("$"):  # A function that is named so lies within its caller's code.
                    reach.missing.append(name)
            elif not callee.function.is_kernel:
                pending.append(callee)
    return reach


def _kernel(kernel: _Definition, linkable: _Linkable, pointer_may_copy: bool) -> KernelCode:
    image = kernel.image

    def answer(counts: tuple[int, ...] | None, reason: str | None) -> KernelCode:
        return KernelCode(kernel.function.name, image.arch, counts, reason, image.source)

    reach = _reach(kernel, linkable)
    if any(function.copies is None for function in reach.functions):
        return answer(None, "unknown_encoding")
    copies = _count_copies(reach)
    counts = tuple(copies[kind] for kind in COPIES)
    if copies:
        return answer(counts, None)
    if _may_have_copies(image):
        if not all(map(_FROM_THE_DRIVER.match, reach.missing)):
            return answer(None, "unresolved_call")
        if pointer_may_copy and any(function.calls_indirectly for function in reach.functions):
            return answer(None, "indirect_call")
    return answer(counts, _why_none(image, reach.functions))


def _count_copies(reach: _Reach) -> Counter[str]:
    copies: Counter[str] = Counter()
    for function in reach.functions:
        copies.update(function.copies or {})
    # The number of calls into the driver is not known, so they show only that there is at least one such copy.
    for call in filter(None, map(_DRIVER_COPY.match, reach.missing)):
        kind = "tma" if call["tensor"] else "bulk"
        copies[kind] = max(copies[kind], 1)
    return copies


def _may_have_copies(image: Image) -> bool:
    """Tell whether an image's architectures allow asynchronous copies. The number 0 is unknown, and so may."""
    return not any(0 < number < ASYNC_COPY_SINCE for number in (image.arch.number, image.written_for))


def _why_none(image: Image, functions: list[Function]) -> str | None:
    """Return the key of the reason why a kernel with these functions has no asynchronous copy, if one shows."""
    if image.arch.number < ASYNC_COPY_SINCE:
        return "old_ptx" if image.arch.is_ptx else "old_arch"
    if image.written_for < ASYNC_COPY_SINCE:
        return "old_ptx"
    commits = any(function.commits for function in functions)
    uses_barrier = any(function.uses_barrier for function in functions)
    if (commits or uses_barrier) and any(function.loads_narrowly for function in functions):
        return "fell_back"
    if any(function.stages for function in functions):
        return "by_hand"
    return "nothing_committed" if commits else None
