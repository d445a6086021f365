"""Text for a terminal. Names come from traces, so nothing here is ever read as markup or as a control sequence."""

import re
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

_LEAST_WIDTH = 60
_MOST_WIDTH = 120
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d) (?=[nµm]?s\b|[kMG]?B\b)")
_VERB = re.compile(r"(?:^| && )gpuwhy (\w+) ")  # Another program may have to run first.
_TAKE_NCU = ("report", "kernels", "explain", "whatif", "html")
_TAKE_WINDOW = (*_TAKE_NCU, "overlap", "stats", "sql", "export", "scan", "diff")
_NO_BREAK_SPACE = "\xa0"


def printable(text: str) -> str:
    """Replace each control character with its escape sequence."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def with_units_attached(text: str) -> str:
    """Join each number to its unit by a space at which no line breaks."""
    return _SPACE_BEFORE_UNIT.sub(_NO_BREAK_SPACE, text)


def with_end_cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def with_start_cut(text: str, width: int) -> str:
    return text if len(text) <= width else "…" + text[1 - width :]


def command(verb: str, file: str, range_name: str | None, *words: str) -> str:
    """Return a gpuwhy command that is safe to paste, even if the file or the range looks like a flag."""
    if file.startswith("-") and file != "-":
        file = f"./{file}"
    line = ["gpuwhy", verb, file, *words]
    if range_name is not None:
        line += [f"--range={range_name}"] if range_name.startswith("-") else ["--range", range_name]
    return shlex.join(line)


class Screen:
    """A screen collects styled lines, and then writes them to its stream or returns them as text."""

    def __init__(
        self, stream: TextIO, suggests_commands: bool = True, ncu_file: str | None = None, window: str | None = None
    ) -> None:
        columns = shutil.get_terminal_size().columns if stream.isatty() else _MOST_WIDTH
        self.width = min(max(columns, _LEAST_WIDTH), _MOST_WIDTH)
        self._stream = stream
        self._suggests_commands = suggests_commands
        self._ncu_file = ncu_file
        self._window = window
        self._lines: list[Text] = []

    def line(self, text: str = "", style: str = "") -> None:
        """Add a line that is never wrapped, as tables and commands need."""
        self._lines.append(Text(printable(text).rstrip(), style))

    def heading(self, text: str) -> None:
        self.line()
        self.line(text, "bold")

    def paragraph(self, text: str, indent: str = "", style: str = "") -> None:
        """Add wrapped text after `indent`, which may hold a bullet. A number stays on the line of its unit."""
        wrapper = textwrap.TextWrapper(
            self.width, indent, " " * len(indent), break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(with_units_attached(printable(text))):
            self.line(line.replace(_NO_BREAK_SPACE, " "), style)

    def table(self, rows: Sequence[Sequence[str]], align: str, has_header: bool = False) -> None:
        """Add an indented table. `align` has a < or > for each column."""
        for number, text in enumerate(aligned(rows, align)):
            self.line(f"  {text}", "dim" if has_header and number == 0 else "")

    def suggest(self, *commands: str) -> None:
        """Add the commands to run next, unless this screen suggests none."""
        if not self._suggests_commands:
            return
        self.line()
        for number, text in enumerate(commands):
            lead = "Next: " if number == 0 else "      "
            self.line(lead + self._with_options(text), "cyan")

    def _with_options(self, suggested: str) -> str:
        """Pass `--ncu` and `--window` on to a command, so that it is about the same findings and the same time."""
        verb = found[1] if (found := _VERB.search(suggested)) else None
        words = suggested.split()
        if self._ncu_file and verb in _TAKE_NCU and "--ncu" not in words and "--ranks" not in words:
            suggested += f" --ncu {shlex.quote(self._ncu_file)}"
        if self._window and verb in _TAKE_WINDOW and "--window" not in words:
            suggested += f" --window {shlex.quote(self._window)}"
        return suggested

    def text(self) -> str:
        return "\n".join(line.plain for line in self._lines)

    def show(self) -> None:
        console = Console(file=self._stream, width=self.width, soft_wrap=True, highlight=False)
        # Rich renders but does not write, since it would end the process on a broken pipe.
        with console.capture() as captured:
            console.print(Text("\n").join(self._lines))
        self._stream.write(captured.get())
        self._stream.flush()


def aligned(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """Return each row as a line of padded cells. `align` has a < or > for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if side == "<" else padding + cell

    return ["  ".join(map(padded, row, widths, align)) for row in cells]
