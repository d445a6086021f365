"""Each kernel's asynchronous copies, with those of the functions that it calls, or the reason for none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gpuwhy.binary.code import ASYNC_COPY_SINCE, COPIES, Arch, Function, Image

# The driver supplies these. On sm_120, some bulk and tensor copies are such a call and no instruction.
_FROM_THE_DRIVER = re.compile(r"vprintf|malloc|free|__assertfail|_*cuda|cnp|__nv_|__u?[fd]div|__profile")
_DRIVER_COPY = re.compile(r"__cuda_syscall_cp_(?:reduce_)?async_bulk(?!_prefetch)(_tensor)?")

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
    """`counts` are those of COPIES, and None where they are unknown."""

    mangled: str
    arch: Arch
    counts: tuple[int, ...] | None
    reason: str | None
    source: str = field(default="", compare=False)


def kernels_of(images: list[Image]) -> list[KernelCode]:
    """Copies of one kernel with one answer, as a template has in many objects, are listed once."""
    linkable: dict[tuple[Arch, str], tuple[Image, Function]] = {}
    for image in images:
        linkable |= {(image.arch, f.name): (image, f) for f in image.functions.values() if not f.is_kernel}
    # The architectures for which a call through a pointer could reach a copy.
    copying = {
        image.arch
        for image, target in linkable.values()
        if target.address_is_taken
        and any(isinstance(f, Function) and f.copies for f in _reachable(image, target, linkable))
    }
    found = [
        _kernel(image, function, linkable, image.arch in copying)
        for image in images
        for function in image.functions.values()
        if function.is_kernel
    ]
    # A linked library keeps its relocatable code too.
    answered = {(kernel.mangled, kernel.arch) for kernel in found if kernel.counts is not None}
    return list(dict.fromkeys(k for k in found if k.counts is not None or (k.mangled, k.arch) not in answered))


def _reachable(
    image: Image, kernel: Function, linkable: dict[tuple[Arch, str], tuple[Image, Function]]
) -> Iterator[Function | str]:
    """The functions, and the names of those that no image has. A kernel that it launches is not part of it."""
    pending, seen = [(image, kernel)], {kernel.name}
    while pending:
        home, function = pending.pop()
        yield function
        for name in function.callees - seen:
            seen.add(name)
            callee = (home, home.functions[name]) if name in home.functions else linkable.get((image.arch, name))
            if callee is None and not name.startswith("$"):  # one named so lies within its caller's code
                yield name
            elif callee and not callee[1].is_kernel:
                pending.append(callee)


def _kernel(
    image: Image, kernel: Function, linkable: dict[tuple[Arch, str], tuple[Image, Function]], others_copy: bool
) -> KernelCode:
    reached = list(_reachable(image, kernel, linkable))
    functions, missing = [f for f in reached if isinstance(f, Function)], [f for f in reached if isinstance(f, str)]
    copies: Counter[str] = Counter()
    for function in functions:
        copies.update(function.copies or {})
    for call in filter(None, map(_DRIVER_COPY.match, missing)):
        copies |= Counter({"tma" if call[1] else "bulk": 1})
    doubts = {
        "unknown_encoding": any(function.copies is None for function in functions),
        "unresolved_call": any(not _FROM_THE_DRIVER.match(name) for name in missing),
        "indirect_call": others_copy and any(function.calls_indirectly for function in functions),
    }
    can_copy = min(image.arch.number or ASYNC_COPY_SINCE, image.written_for or ASYNC_COPY_SINCE) >= ASYNC_COPY_SINCE
    doubt = next((name for name, holds in doubts.items() if holds), None)
    if doubt == "unknown_encoding" or (doubt and can_copy and not copies):
        return KernelCode(kernel.name, image.arch, None, doubt, image.source)
    reason = None if copies else _why_none(image, functions)
    return KernelCode(kernel.name, image.arch, tuple(copies[kind] for kind in COPIES), reason, image.source)


def _why_none(image: Image, functions: Iterable[Function]) -> str | None:
    def has(fact: str) -> bool:
        return any(getattr(function, fact) for function in functions)

    if image.written_for < ASYNC_COPY_SINCE or image.arch.number < ASYNC_COPY_SINCE:
        return "old_arch" if image.arch.number < ASYNC_COPY_SINCE and not image.arch.is_ptx else "old_ptx"
    if has("loads_narrowly") and (has("commits") or has("uses_barrier")):
        return "fell_back"
    return "by_hand" if has("stages") else "nothing_committed" if has("commits") else None
