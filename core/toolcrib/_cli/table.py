"""Printing tables that fit the terminal, without splitting a word."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from cwcwidth import wcwidth

from toolcrib._cli.terminal import echo, printable

_GAP = "  "
_INDENT = "  "
_MAX_SHARE_STACKED = 0.2  # with more, a mixture of the two layouts is hard to read
_WIDE = 2  # the width of a Chinese or Japanese character

Row = list[str]


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns. Cells wrap to fit a terminal; in a pipe each row is one line.

    A row whose words are too wide for the columns is stacked instead, with a line for each cell.
    If that is true of more than a few rows, all are stacked.
    """
    titles = _clean(header)
    table = [_clean(row) for row in rows]
    terminal_width = shutil.get_terminal_size((0, 0)).columns
    widths = _column_widths(titles, table, terminal_width)
    if widths is not None:
        _print_in_columns(titles, widths, bold=True, fg="cyan")
    for row in table:
        if widths is not None and _fits(row, widths):
            _print_in_columns(row, widths)
        else:
            _print_stacked(titles, row, terminal_width)


def _clean(row: Sequence[str]) -> Row:
    return [" ".join(printable(cell).split()) for cell in row]


def _column_widths(titles: Row, rows: list[Row], terminal_width: int) -> list[int] | None:
    """Return the width of each column, or None if the terminal is too narrow for columns."""
    if not terminal_width:
        return _natural_widths([titles, *rows])
    available = terminal_width - len(_GAP) * (len(titles) - 1)
    minimums = _minimum_widths(titles)
    fitting = []
    for row in sorted(rows, key=lambda row: sum(_minimum_widths(row))):
        with_row = list(map(max, minimums, _minimum_widths(row)))
        if sum(with_row) <= available:
            minimums = with_row
            fitting.append(row)
    if sum(minimums) > available or len(rows) - len(fitting) > len(rows) * _MAX_SHARE_STACKED:
        return None
    return _shrink(_natural_widths([titles, *fitting]), minimums, available)


def _natural_widths(rows: list[Row]) -> list[int]:
    return [max(map(_width, column)) for column in zip(*rows, strict=True)]


def _minimum_widths(row: Row) -> list[int]:
    return [max(map(_width, _words(cell)), default=0) for cell in row]


def _fits(row: Row, widths: list[int]) -> bool:
    return all(needed <= width for needed, width in zip(_minimum_widths(row), widths, strict=True))


def _shrink(natural: list[int], minimums: list[int], available: int) -> list[int]:
    """Narrow the last column, which is prose, as far as a third. Then narrow the widest ones."""
    widths = [min(width, available) for width in natural]
    widths[-1] = min(widths[-1], max(available - sum(widths[:-1]), available // 3, minimums[-1]))
    while sum(widths) > available:
        can_shrink = [index for index, width in enumerate(widths) if width > minimums[index]]
        widths[max(can_shrink, key=lambda index: widths[index])] -= 1
    return widths


def _print_in_columns(row: Row, widths: list[int], **style: Any) -> None:
    wrapped = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
    for line in itertools.zip_longest(*wrapped, fillvalue=""):
        padded = (
            text + " " * (width - _width(text)) for text, width in zip(line, widths, strict=True)
        )
        echo(_GAP.join(padded).rstrip(), **style)


def _print_stacked(titles: Row, row: Row, terminal_width: int) -> None:
    """Print the first cell, and under it each other cell with the title of its column."""
    for line in _wrap(row[0], terminal_width):
        echo(line, bold=True)
    for title, cell in zip(titles[1:], row[1:], strict=True):
        if not cell:
            continue
        labelled = f"{title.capitalize()}: {cell}" if title else cell
        for line in _wrap(labelled, terminal_width - len(_INDENT)):
            has_room = len(_INDENT) + _width(line) <= terminal_width
            echo(_INDENT + line if has_room else line)


def _wrap(text: str, width: int) -> Iterator[str]:
    """Yield lines of at most `width` columns. A word that is wider has a line to itself."""
    while (limit := _characters_that_fit(text, width)) < len(text):
        end = text.rfind(" ", 0, limit + 1)
        if end <= 0:
            end = _end_of_whole_words(text, limit)
        if end == len(text):
            break
        yield text[:end]
        text = text[end:].lstrip()
    yield text


def _end_of_whole_words(text: str, limit: int) -> int:
    """Return where the last word within `limit` ends, or else where the first word does."""
    ends = itertools.accumulate(map(len, _words(text.partition(" ")[0])))
    first_end = next(ends)
    return max(itertools.takewhile(lambda end: end <= limit, ends), default=first_end)


def _words(text: str) -> Iterator[str]:
    """Yield the parts that must stay on one line.

    Chinese and Japanese have no spaces, so each wide character counts as a word.
    """
    for part in text.split():
        start = 0
        for index in range(1, len(part)):
            before, after = _character_width(part[index - 1]), _character_width(part[index])
            if _WIDE in (before, after) and after != 0:  # an accent stays with its character
                yield part[start:index]
                start = index
        yield part[start:]


def _characters_that_fit(text: str, width: int) -> int:
    """Return how many leading characters fit. The first always does, so that wrapping advances."""
    for index, used in enumerate(itertools.accumulate(map(_character_width, text))):
        if used > width:
            return max(index, 1)
    return len(text)


def _width(text: str) -> int:
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    width = wcwidth(character)
    return 1 if width < 0 else width  # negative for a character that the locale does not know
