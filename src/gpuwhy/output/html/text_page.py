"""A result's text as HTML that fits any width."""

import html
import io
from itertools import groupby
from typing import NamedTuple

from gpuwhy.output.terminal.screen import Screen, printable, with_units_attached

# These colours can be read on light and dark backgrounds alike.
_CSS = {
    "bold": "font-weight:bold",
    "dim": "opacity:.7",
    "green": "color:#2e9e57",
    "red": "color:#d9534f",
    "yellow": "color:#b8860b",
    "cyan": "color:#1b95a8",
}
_WHOLE = "font:13px/1.35 ui-monospace,Menlo,Consolas,monospace"
_FIXED = "margin:0;padding:0;font:inherit;white-space:pre;overflow-x:auto"
_FLOWING = "max-width:120ch;white-space:pre-wrap;overflow-wrap:anywhere"


class _Part(NamedTuple):
    """This is a paragraph whose later lines are indented by `hang` characters, or else a line that is never wrapped."""

    text: str
    style: str
    hang: int | None = None


class HtmlScreen(Screen):
    """This screen leaves the wrapping of paragraphs to the browser. Tables and code scroll in boxes of their own."""

    def __init__(self) -> None:
        super().__init__(io.StringIO(), suggests_commands=False)
        self._parts: list[_Part] = []

    def line(self, text: str = "", style: str = "") -> None:
        text = printable(text).rstrip()
        self._parts.append(_Part(text, style) if text else _Part(" ", style, hang=0))

    def heading(self, text: str) -> None:
        self.line()
        self.paragraph(text, style="bold")

    def paragraph(self, text: str, indent: str = "", style: str = "") -> None:
        if text:
            self._parts.append(_Part(indent + with_units_attached(printable(text)), style, len(indent)))

    def html(self) -> str:
        boxes = []
        for is_fixed, parts in groupby(self._parts, lambda part: part.hang is None):
            if is_fixed:
                lines = "\n".join(f'<span style="{_rules(part)}">{html.escape(part.text)}</span>' for part in parts)
                boxes.append(f'<pre style="{_FIXED}">{lines}</pre>')
            else:
                boxes += map(_paragraph, parts)
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{_WHOLE}">{"".join(boxes)}</div>'


def _rules(part: _Part) -> str:
    return ";".join(_CSS[word] for word in part.style.split())


def _paragraph(part: _Part) -> str:
    hanging = f"padding-left:{part.hang}ch;text-indent:-{part.hang}ch"
    return f'<div style="{_FLOWING};{hanging};{_rules(part)}">{html.escape(part.text)}</div>'
