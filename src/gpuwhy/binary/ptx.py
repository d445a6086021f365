"""The functions of a PTX module."""

import re
from collections import Counter

from gpuwhy.binary.code import Arch, DamagedError, Function, Image
from gpuwhy.support.text import decoded

_COMMENT = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_TARGET = re.compile(r"\.target\s+sm_(\d{2,3})([af]?)")
_OPENING = re.compile(r"\s*\.version\s+\d")
_HEADER = re.compile(
    r"\.(entry|func)\s+(?:\.attribute\s*\([^{;]{0,99}?\)\)\s*)?(?:\([^()]{0,999}\)\s*)?([\w$]+)[^{;]*([{;]?)"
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
    return _COMMENT.sub(" ", decoded(data))


def is_ptx(head: bytes) -> bool:
    return _OPENING.match(_text(head)) is not None


def read_ptx(data: bytes) -> Image:
    text = _text(data)
    if not (target := _TARGET.search(text)):
        raise DamagedError("a PTX module names no target")
    headers, functions = list(_HEADER.finditer(text)), {}
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        body = text[header.end() - 1 : following.start() if following else len(text)]
        if not header[3] or (header[3] == "{" and body.count("{") != body.count("}")):
            raise DamagedError("a PTX module is cut off")
        if header[3] == "{":
            functions[header[2]] = _function(header[2], header[1] == "entry", body)
    if any(function.calls_indirectly for function in functions.values()):
        mentions = Counter(_WORD.findall(text)) - Counter([*(header[2] for header in headers), *_CALL.findall(text)])
        for name in mentions.keys() & functions.keys():
            functions[name].address_is_taken = True
    return Image(Arch(True, int(target[1]), target[2]), int(target[1]), functions)


def _function(name: str, is_kernel: bool, body: str) -> Function:
    callees = set(_CALL.findall(body)) if "call" in body else set()
    direct = {callee for callee in callees if not callee.startswith("%")}
    copies = +Counter({kind: len(pattern.findall(body)) for kind, pattern in _COPIES.items()})
    stored = set() if copies else set(_REGISTER.findall(" ".join(_STORE.findall(body))))
    return Function(
        name,
        is_kernel,
        copies,
        direct,
        calls_indirectly=direct != callees,
        commits="cp.async.commit_group" in body,
        uses_barrier="mbarrier.arrive" in body,
        stages=bool(stored) and not stored.isdisjoint(_REGISTER.findall(" ".join(_LOAD.findall(body)))),
        loads_narrowly=_NARROW_LOAD.search(body) is not None,
    )
