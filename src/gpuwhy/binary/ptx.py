"""Reads the functions of a PTX module."""

import re
from collections import Counter
from itertools import zip_longest

from gpuwhy.binary.code import Arch, DamagedError, Function, Image
from gpuwhy.support.text import decoded

_COMMENT = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_TARGET = re.compile(r"\.target\s+sm_(?P<number>\d{2,3})(?P<suffix>[af]?)")
_OPENING = re.compile(r"\s*\.version\s+\d")
# A header can have an attribute and a return value before its name. It ends in "{" for a definition and in ";" for a
# declaration. Bounded repeats, here and below, keep a damaged file from taking quadratic time.
_HEADER = re.compile(
    r"\.(?P<kind>entry|func)\s+(?:\.attribute\s*\([^{;]{0,99}?\)\)\s*)?(?:\([^()]{0,999}\)\s*)?"
    r"(?P<name>[\w$]+)[^{;]*(?P<ending>[{;]?)"
)
_COPIES = {
    "cp.async": re.compile(r"cp\.async\.c[ag]\b"),
    "bulk": re.compile(r"cp(?:\.reduce)?\.async\.bulk\.(?:shared|global)"),
    "tma": re.compile(r"cp(?:\.reduce)?\.async\.bulk\.tensor\b"),
}
_CALL = re.compile(r"\bcall(?:\.uni)?\s+(?:\([^()]{0,999}\)\s*,\s*)?(%?[\w$]+)")
_LOAD = re.compile(r"ld\.global[\w.:]*\s+(\{[^{};]*\}|%\w+)")
_NARROW_LOAD = re.compile(r"ld\.(?:global\.(?:nc\.)?)?[usb](?:8|16)\b")
_STORE = re.compile(r"st\.shared[\w.:]*\s+\[[^\[\];]*\],\s*([^;]{1,200})")
_WORD = re.compile(r"[\w$]+")
_REGISTER = re.compile(r"%\w+")


def _text(data: bytes) -> str:
    """Decode PTX, and blank out its comments and strings."""
    return _COMMENT.sub(" ", decoded(data))


def is_ptx(head: bytes) -> bool:
    return _OPENING.match(_text(head)) is not None


def read_ptx(data: bytes) -> Image:
    text = _text(data)
    target = _TARGET.search(text)
    if not target:
        raise DamagedError("a PTX module names no target")
    headers = list(_HEADER.finditer(text))
    functions = {}
    for header, following in zip_longest(headers, headers[1:]):
        if header["ending"] == ";":
            continue
        body = text[header.start("ending") : following.start() if following else len(text)]
        if not header["ending"] or body.count("{") != body.count("}"):
            raise DamagedError("a PTX module is cut off")
        functions[header["name"]] = _function(header["name"], header["kind"] == "entry", body)
    if any(function.calls_indirectly for function in functions.values()):
        for name in _other_mentions(text, headers) & functions.keys():
            functions[name].address_is_taken = True
    arch = Arch(is_ptx=True, number=int(target["number"]), suffix=target["suffix"])
    return Image(arch, written_for=arch.number, functions=functions)


def _other_mentions(text: str, headers: list[re.Match[str]]) -> set[str]:
    """Return the words that stand anywhere but as the name in a header or a call."""
    explained = Counter(header["name"] for header in headers) + Counter(_CALL.findall(text))
    return set(Counter(_WORD.findall(text)) - explained)


def _function(name: str, is_kernel: bool, body: str) -> Function:
    callees = set(_CALL.findall(body)) if "call" in body else set()  # Most have none, and `in` is much faster.
    direct = {callee for callee in callees if not callee.startswith("%")}
    copies = +Counter({kind: len(pattern.findall(body)) for kind, pattern in _COPIES.items()})
    return Function(
        name,
        is_kernel,
        copies,
        direct,
        calls_indirectly=direct != callees,
        commits="cp.async.commit_group" in body,
        uses_barrier="mbarrier.arrive" in body,
        stages=not copies and _stages(body),
        loads_narrowly=_NARROW_LOAD.search(body) is not None,
    )


def _stages(body: str) -> bool:
    """Tell whether some register is both loaded from global memory and stored to shared memory."""
    stored = _registers(_STORE, body)
    return bool(stored) and not stored.isdisjoint(_registers(_LOAD, body))


def _registers(instruction: re.Pattern[str], body: str) -> set[str]:
    """Return the registers in the operands that a pattern captures."""
    operands = " ".join(instruction.findall(body))
    return set(_REGISTER.findall(operands))
