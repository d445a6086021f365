"""Joins the lines of tables that a terminal has wrapped.

A terminal breaks every long line at one width, which can be undone. A table that is broken at other places, as by a
mail program, is refused: its names would be read in part.
"""

import re
from collections.abc import Iterator

from gpuwhy.readers.cut_names import ELLIPSES, has_open_bracket
from gpuwhy.readers.logs.cells import RULE, CellSplitter, form_of
from gpuwhy.readers.logs.headers import OTHER, TableHeader, parse_header
from gpuwhy.readers.logs.messages import ends_table, nvprof_message
from gpuwhy.readers.logs.prefixes import LogLine
from gpuwhy.support.errors import UnreadableError

_MOST_HEADER_PIECES = 8  # The widest header has about 330 characters, and the narrowest terminal 40.
_MOST_ROW_PIECES = 200
_USUAL_WIDTHS = (80, 100, 120, 132)
_FIRST_TITLES = re.compile(r'[ "]*(?:Start\b\D{1,20}Duration|API Start|PID\W+TID|Time ?\(%\))')
_DASHES = re.compile(r"[ -]+")
_REST_OF_A_RULE = re.compile(r" {1,2}| {0,2}-[ -]*")
_ONE_WORD = re.compile(r"\w+\s*")


def wrapped_error(line_number: int) -> UnreadableError:
    return UnreadableError(
        f"has a table whose lines are wrapped, first on line {line_number}. Redirect the profiler's output to a file, "
        "or copy it from a wider window."
    )


def unwrapped(lines: list[LogLine]) -> list[LogLine]:
    """Return the lines with each header, rule and row of a table on one."""
    parts = list(_parts(lines))
    widths = {part.width for part in parts if isinstance(part, _Table)}
    return [line for part in parts for line in (part.lines(widths) if isinstance(part, _Table) else [part])]


def _parts(lines: list[LogLine]) -> Iterator["LogLine | _Table"]:
    place = 0
    while place < len(lines):
        pieces = _header_pieces(lines[place : place + _MOST_HEADER_PIECES]) if _begins_header(lines[place].text) else []
        header = parse_header(_joined(pieces).text) if pieces else None
        if not header:
            yield lines[place]
            place += 1
            continue
        start = place + len(pieces)
        place = next((index for index in range(start, len(lines)) if _is_boundary(lines[index].text)), len(lines))
        yield _Table(header, pieces, lines[start:place])


def _is_boundary(text: str) -> bool:
    return ends_table(text) or _begins_header(text)


def _begins_header(text: str) -> bool:
    return _FIRST_TITLES.match(text) is not None or parse_header(text) is not None


def _joined(pieces: list[LogLine], gap: str = "") -> LogLine:
    return LogLine(pieces[0].number, gap.join(piece.text for piece in pieces))


def _known_columns(header: TableHeader | None) -> int:
    return sum(not column.startswith(OTHER) for column in header.columns) if header else 0


def _header_pieces(lines: list[LogLine]) -> list[LogLine]:
    """Return the first lines, as far as they add titles to the header that the first one begins."""
    best = lines[:1]
    header = parse_header(lines[0].text)
    for count in range(2, len(lines) + 1):
        if (header and header.columns[-1] == "name") or RULE.fullmatch(lines[count - 1].text):
            break
        pieces = lines[:count]
        is_even = all(len(piece.text) >= len(lines[0].text) for piece in pieces[:-1])
        longer = parse_header(_joined(pieces).text) if is_even else None
        if _known_columns(longer) > _known_columns(header):
            best, header = pieces, longer
        elif _gains_a_name(header, parse_header(_joined(pieces, " ").text)):
            raise wrapped_error(lines[0].number)
    return best


def _gains_a_name(header: TableHeader | None, longer: TableHeader | None) -> bool:
    return longer is not None and "name" in longer.columns and not (header and "name" in header.columns)


def _is_open(text: str) -> bool:
    """Tell whether a row ends in the midst of its name, other than where a profiler has cut that short."""
    if text.rstrip(' "').endswith(ELLIPSES):
        return False
    if text.endswith(" void"):
        return True
    return text.count('"') % 2 == 1 or has_open_bracket(text)


class _Table:
    """These are the pieces of a header, and the lines from there to the next header or heading."""

    def __init__(self, header: TableHeader, header_pieces: list[LogLine], body: list[LogLine]) -> None:
        self._header_pieces = header_pieces
        self._body = body
        self._splitter = CellSplitter(header)
        self._is_read = "name" in header.columns
        self._longest_row = 0
        # This is the terminal's width, or None if the table does not show that it is wrapped.
        self.width = len(header_pieces[0].text) if len(header_pieces) > 1 else self._width_of_wrapped_rows()

    def lines(self, widths: set[int | None]) -> list[LogLine]:
        """Return the whole lines. `widths` are those at which the log's tables are known to be wrapped."""
        header = _joined(self._header_pieces)
        if not self._is_read:
            return [header, *self._body]
        width = self.width or (self._longest_row if self._longest_row in widths else None)
        body = list(self._rejoined(width)) if width else self._body
        self._refuse_loose_pieces(body)
        return [header, *body]

    def _begins_line(self, text: str) -> bool:
        """Tell whether a text is the start of a line that the profiler printed."""
        if RULE.fullmatch(text) or nvprof_message(text):
            return True
        return self._splitter.begin_a_row(self._splitter.cells(text))

    def _is_filled(self, text: str) -> bool:
        return self._splitter.are_a_row(self._splitter.cells(text))

    def _is_whole(self, text: str) -> bool:
        return self._is_filled(text) and not _is_open(text)

    def _width_of_wrapped_rows(self) -> int | None:
        """Return the terminal's width if the longest rows go on in the next line, and None if they do not."""
        texts = [line.text for line in self._body]
        if len(texts) > 1 and RULE.fullmatch(texts[0]) and texts[1].strip() and _DASHES.fullmatch(texts[1]):
            return len(texts[0])
        for rule in filter(RULE.fullmatch, texts[:2]):
            self._splitter.take_rule(rule)
        begins = [self._begins_line(text) and not nvprof_message(text) for text in texts]
        rows = [index for index, is_row in enumerate(begins) if is_row]
        width = self._longest_row = max((len(texts[index]) for index in rows), default=0)
        longest = [index for index in rows if len(texts[index]) == width]
        cut = [index for index in longest if index + 1 < len(texts) and texts[index + 1] and not begins[index + 1]]
        cut = [index for index in cut if not RULE.fullmatch(texts[index])]
        if len(cut) > 1 and 2 * len(cut) > len(longest):
            return width
        # One row alone may be followed by the program's output, which completes neither a row nor a word in its midst.
        for index in cut:
            is_likely = index < rows[-1] or width in _USUAL_WIDTHS
            is_mid_word = is_likely and _ONE_WORD.fullmatch(texts[index + 1]) and len(longest) == 1
            if is_mid_word or self._is_completed(self._body, index, ""):
                return width
        return None

    def _is_completed(self, lines: list[LogLine], index: int, gap: str) -> bool:
        """Tell whether the line at `index` lacks an end that the lines after it have."""
        text = lines[index].text
        is_short = len(self._splitter.cells(text)) < len(self._splitter.header.columns)
        is_aligned = not self._splitter.header.delimiter
        if RULE.fullmatch(text) or self._is_whole(text) or not (is_short or is_aligned or _is_open(text)):
            return False
        for piece in lines[index + 1 : index + _MOST_ROW_PIECES]:
            if not piece.text or (self._is_filled(text) and self._begins_line(piece.text)):
                return False
            if self._is_filled(piece.text):
                return False
            text += gap + piece.text
            if self._is_whole(text):
                return True
        return False

    def _rejoined(self, width: int) -> Iterator[LogLine]:
        # A piece is longer than the width where a prefix was taken off the first one only.
        pieces: list[LogLine] = []
        for line in self._body:
            is_full = bool(pieces) and len(pieces[-1].text) >= width
            if is_full and len(pieces[0].text) > width and self._begins_line(pieces[0].text):
                raise wrapped_error(self._header_pieces[0].number)
            if pieces and not (is_full and self._continues(pieces, line.text)):
                yield self._finished(pieces)
                pieces = []
            pieces.append(line)
        if pieces:
            yield self._finished(pieces)

    def _finished(self, pieces: list[LogLine]) -> LogLine:
        line = _joined(pieces)
        if RULE.fullmatch(line.text):
            self._splitter.take_rule(line.text)
        return line

    def _continues(self, pieces: list[LogLine], text: str) -> bool:
        so_far = _joined(pieces[:_MOST_ROW_PIECES]).text
        if RULE.fullmatch(so_far):
            return not text.strip(" -")
        if not self._begins_line(so_far):
            return False
        return not self._is_filled(so_far) or not self._begins_line(text)

    def _refuse_loose_pieces(self, body: list[LogLine]) -> None:
        usual_form = None  # This tells a row's beginning from numbers that the program printed.
        for index, line in enumerate(body):
            cells = self._splitter.cells(line.text)
            if not self._splitter.begin_a_row(cells):
                continue
            form = form_of(cells[self._splitter.is_typed])
            usual_form = usual_form or form
            if (form == usual_form or _is_open(line.text)) and self._is_completed(body, index, "  "):
                raise wrapped_error(line.number)


def rejoined_under_rules(lines: list[LogLine]) -> list[LogLine]:
    """Join the pieces of tables that begin with a rule and have no shorter line, as PyTorch's do."""
    whole: list[LogLine] = []
    width = length = 0  # These are the terminal's and the table's, while a wrapped table is under way.
    place = 0
    while place < len(lines):
        pieces = lines[place : place + 1]
        is_rule = _DASHES.fullmatch(pieces[0].text) is not None and "--" in pieces[0].text
        full = len(pieces[0].text) if is_rule else width
        for line in lines[place + 1 : place + _MOST_HEADER_PIECES]:
            goes_on = _REST_OF_A_RULE.fullmatch(line.text) if is_rule else len(_joined(pieces).text) < length
            if not goes_on or len(pieces[-1].text) != full:
                break
            pieces.append(line)
        whole.append(_joined(pieces))
        if is_rule:
            width, length = (full, len(whole[-1].text)) if len(pieces) > 1 else (0, 0)
        place += len(pieces)
    return whole
