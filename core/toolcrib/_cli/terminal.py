"""Writing other people's text to a terminal, safely and in tables."""

import contextlib
import functools
import os
import re
import shutil
import sys
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

import click

# Control characters but for tab and newline, and the marks that reorder text.
_HARMFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GAP = "  "

_floor = threading.Lock()  # held by whoever is asking a question
_waiting: list[Callable[[], None]] = []
_set_aside: list[TextIO] = []  # the true stdout comes first, while it is redirected


def printable(text: str) -> str:
    """Text with everything that could steer a terminal written as an escape, such as `\\x1b`."""
    return _HARMFUL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def echo(text: str, *, err: bool = False, nl: bool = True, **style: Any) -> None:
    """Print a line. On a terminal it is made printable and styled as by `click.style`.

    A result that goes to a pipe or a file is written as it is. While a permission question is
    open, lines wait, so that none can hide it or pass for a part of it.
    """
    if _floor.locked():
        _waiting.append(functools.partial(_write, text, err=err, nl=nl, **style))
    else:
        _catch_up()
        _write(text, err=err, nl=nl, **style)


@contextlib.contextmanager
def conversation() -> Iterator[Callable[..., None]]:
    """The terminal for one question at a time, with a function that prints on it."""
    try:
        with _floor:
            _catch_up()
            yield functools.partial(_write, err=True)
    finally:
        if not _floor.locked():
            _catch_up()


def _catch_up() -> None:
    with contextlib.suppress(IndexError):  # another thread may take the last one
        while _waiting:
            _waiting.pop(0)()


def _write(text: str, *, err: bool, nl: bool = True, **style: Any) -> None:
    stream = sys.stderr if err else next(iter(_set_aside), sys.stdout)
    if err or stream.isatty():
        text = printable(text)
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = click.style(text, **style)
    click.echo(text, stream, nl=nl, color=True)


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep what plugins and their child processes print from among the results of `echo`."""
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as stdout:
        _set_aside.append(stdout)
        os.dup2(2, 1)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout.fileno(), 1)
            _set_aside.remove(stdout)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns. Cells are wrapped to fit a terminal; in a pipe each row is one line."""
    table = [[" ".join(printable(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    if columns := shutil.get_terminal_size((0, 0)).columns:
        widths = _narrowed(widths, columns - len(_GAP) * (len(widths) - 1))
    for number, row in enumerate(table):
        cells = [list(_wrap(cell, width)) for cell, width in zip(row, widths, strict=True)]
        for line in range(max(map(len, cells))):
            parts = [cell[line] if line < len(cell) else "" for cell in cells]
            padded = (p + " " * (w - _width(p)) for p, w in zip(parts, widths, strict=True))
            style: Any = {} if number else {"bold": True, "fg": "cyan"}
            echo(_GAP.join(padded).rstrip(), **style)


def _narrowed(widths: list[int], room: int) -> list[int]:
    """Take from the last column, which is prose, and then from whichever is widest."""
    widths = [min(width, room) for width in widths]
    widths[-1] = min(widths[-1], max(room - sum(widths[:-1]), room // 3))
    while sum(widths) > room and max(widths) > 2:
        widths[widths.index(max(widths))] -= 1
    return widths


def _wrap(text: str, width: int) -> Iterator[str]:
    while _width(text[: 2 * width + 1]) > width:
        end = max(1, min(width, len(text)))
        while end > 1 and _width(text[:end]) > width:
            end -= 1
        end = max(text.rfind(" ", 0, end + 1), 0) or end
        yield text[:end]
        text = text[end:].lstrip()
    yield text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (character for character in text if not unicodedata.combining(character))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)
