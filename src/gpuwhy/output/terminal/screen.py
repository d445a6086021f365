"""Text for a terminal. Names come from traces, so nothing here is ever read as markup or as a control sequence."""

import html
import re
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_WIDTHS = (60, 120)
# Colours that can be read on light and dark alike.
_CSS = {"bold": "font-weight:bold", "dim": "opacity:.7", "green": "color:#2e9e57", "red": "color:#d9534f"}
_CSS |= {"yellow": "color:#b8860b", "cyan": "color:#1b95a8"}
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def command(verb: str, file: str, range_name: str | None, *words: str) -> str:
    """A command that is safe to paste."""
    scope = (
        [] if range_name is None else [f"--range={range_name}"] if range_name[:1] == "-" else ["--range", range_name]
    )
    return shlex.join(["gpuwhy", verb, f"./{file}" if file.startswith("-") and file != "-" else file, *words, *scope])


class Screen:
    def __init__(self, stream: TextIO, suggests_commands: bool = True) -> None:
        columns = shutil.get_terminal_size().columns if stream.isatty() else _WIDTHS[1]
        self.width = min(max(columns, _WIDTHS[0]), _WIDTHS[1])
        self._stream, self._suggests_commands = stream, suggests_commands
        self._lines: list[Text] = []

    def line(self, text: str = "", style: str = "") -> None:
        """Never wrapped, for tables and commands."""
        self._lines.append(Text(printable(text).rstrip(), style))

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def paragraph(self, text: str, indent: str = "", style: str = "") -> None:
        """Later lines are indented as far as the first."""
        wrapper = textwrap.TextWrapper(
            self.width, indent, " " * len(indent), break_long_words=False, break_on_hyphens=False
        )
        # A number stays with its unit.
        for line in wrapper.wrap(re.sub(r"(?<=\d) (?=[nµm]?s\b|[kMG]?B\b)", "\xa0", printable(text))):
            self.line(line.replace("\xa0", " "), style)

    def table(self, rows: Sequence[Sequence[str]], align: str, has_header: bool = False) -> None:
        for number, text in enumerate(aligned(rows, align)):
            self.line(f"  {text}", "dim" if has_header and number == 0 else "")

    def next(self, *commands: str) -> None:
        if not self._suggests_commands:
            return
        self.line()
        for number, text in enumerate(commands):
            self.line(f"{'      ' if number else 'Next: '}{text}", "cyan")

    def text(self) -> str:
        return "\n".join(line.plain for line in self._lines)

    def html(self) -> str:
        def styled(line: Text) -> str:
            rules = ";".join(_CSS[word] for word in str(line.style).split())
            return f'<span style="{rules}">{html.escape(line.plain)}</span>'

        body = "\n".join(map(styled, self._lines))
        return f'<pre class="tex2jax_ignore mathjax_ignore" style="line-height:1.35">{body}</pre>'

    def show(self) -> None:
        console = Console(file=self._stream, soft_wrap=True, highlight=False)
        # Rich renders but does not write, since it would end the process on a broken pipe.
        with console.capture() as captured:
            console.print(Text("\n").join(self._lines))
        self._stream.write(captured.get())
        self._stream.flush()


def aligned(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """`align` has a < or > for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return ["  ".join(map(padded, row, widths, align)) for row in cells]
