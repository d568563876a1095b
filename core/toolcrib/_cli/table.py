"""Printing tables that fit the terminal."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from typing import Any

from cwcwidth import wcwidth

from toolcrib._cli.terminal import echo, printable

_GAP = "  "
_NARROWEST_COLUMN = 2  # room for one wide character


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns. Cells wrap to fit a terminal; in a pipe each row is one line."""
    table = [[" ".join(printable(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    if terminal_width := shutil.get_terminal_size((0, 0)).columns:
        widths = _shrink(widths, terminal_width - len(_GAP) * (len(widths) - 1))
    _print_row(table[0], widths, bold=True, fg="cyan")
    for row in table[1:]:
        _print_row(row, widths)


def _print_row(row: list[str], widths: list[int], **style: Any) -> None:
    wrapped = [_wrap(cell, width) for cell, width in zip(row, widths, strict=True)]
    for line in itertools.zip_longest(*wrapped, fillvalue=""):
        padded = (
            text + " " * (width - _width(text)) for text, width in zip(line, widths, strict=True)
        )
        echo(_GAP.join(padded).rstrip(), **style)


def _shrink(widths: list[int], available: int) -> list[int]:
    """Narrow the last column, which is prose, as far as a third. Then narrow the widest ones."""
    widths = [min(width, available) for width in widths]
    widths[-1] = min(widths[-1], max(available - sum(widths[:-1]), available // 3))
    while sum(widths) > available and max(widths) > _NARROWEST_COLUMN:
        widths[widths.index(max(widths))] -= 1
    return widths


def _wrap(text: str, width: int) -> Iterator[str]:
    """Yield lines of at most `width` columns, broken at spaces where possible."""
    while (end := _characters_that_fit(text, width)) < len(text):
        last_space = text.rfind(" ", 0, end + 1)
        if last_space > 0:
            end = last_space
        yield text[:end]
        text = text[end:].lstrip()
    yield text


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
