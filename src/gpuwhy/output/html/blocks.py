"""Paragraphs, headings and tables as data, which assets/blocks.js turns into elements."""

import io
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from gpuwhy.output.terminal.screen import Screen, printable

Block: TypeAlias = dict[str, Any]


def text_block(text: str, style: str = "") -> Block:
    """The style is "title", "heading", "bold", "dim", "warning", or none."""
    return {"text": printable(text), "style": style}


def advice_block(text: str, kind: str) -> Block:
    """Return the advice of a kind of finding. The panel leaves it out while it shows that finding itself."""
    return text_block(text) | {"adviceOf": kind}


def table_block(rows: Sequence[Sequence[str]], align: str, has_header: bool = False) -> Block:
    """`align` has a < or > for each column."""
    return {"rows": [[printable(cell) for cell in row] for row in rows], "align": align, "hasHeader": has_header}


class _BlockScreen(Screen):
    """This screen keeps what it is given apart and unwrapped, for the page to lay out at any width."""

    def __init__(self) -> None:
        super().__init__(io.StringIO(), suggests_commands=False)
        self.blocks: list[Block] = []

    def line(self, text: str = "", style: str = "") -> None:
        if text:
            self.blocks.append(text_block(text.strip(), style))

    def heading(self, text: str) -> None:
        self.line(text, "heading")

    def paragraph(self, text: str, indent: str = "", style: str = "") -> None:
        self.line(indent + text, style)

    def table(self, rows: Sequence[Sequence[str]], align: str, has_header: bool = False) -> None:
        if rows:
            self.blocks.append(table_block(rows, align, has_header))


def blocks_of(show: Callable[[Screen], None]) -> list[Block]:
    """Return what a function would show in a terminal."""
    screen = _BlockScreen()
    show(screen)
    return screen.blocks
