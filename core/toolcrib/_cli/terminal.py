"""Writing untrusted text to a terminal safely, and keeping results apart from other output."""

import contextlib
import functools
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TextIO

import click

# Control characters other than tab and newline, and the marks that reorder text.
_HARMFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SECRETS_KEY = "toolcrib.secrets"  # in the `meta` of click's context

_question_lock = threading.Lock()  # held while a permission question is open
_delayed_writes: list[Callable[[], None]] = []
_saved_stdouts: list[TextIO] = []  # one for each open `stdout_to_stderr`; the first is the real one


def printable(text: str) -> str:
    """Return the text with each character that could control a terminal escaped, as in `\\x1b`."""
    return _HARMFUL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def keep_secret(texts: Iterable[str]) -> None:
    """Hide these texts in the errors and warnings that the running command ends with or logs."""
    secrets_of_command(click.get_current_context()).extend(texts)


def secrets_of_command(context: click.Context) -> list[str]:
    """Return the list to which `keep_secret` adds."""
    secrets: list[str] = context.meta.setdefault(_SECRETS_KEY, [])
    return secrets


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 tool" or "2 tools"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def echo(text: str, *, err: bool = False, nl: bool = True, **style: Any) -> None:
    """Print a line, made `printable` unless it is a result that goes to a pipe or a file.

    While a permission question is open, lines are delayed, so that none can hide the question or
    pass for a part of it.

    Args:
        text: What to print.
        err: Print to stderr instead of stdout.
        nl: End with a newline.
        **style: Arguments for `click.style`. They apply only on a terminal, without `NO_COLOR`.
    """
    if _question_lock.locked():
        _delayed_writes.append(functools.partial(_write, text, err=err, nl=nl, **style))
    else:
        _flush_delayed_writes()
        _write(text, err=err, nl=nl, **style)


@contextlib.contextmanager
def exclusive_terminal() -> Iterator[Callable[..., None]]:
    """Wait for the terminal and reserve it for one question. Yield a function that prints on it."""
    try:
        with _question_lock:
            _flush_delayed_writes()
            yield functools.partial(_write, err=True)
    finally:
        if not _question_lock.locked():
            _flush_delayed_writes()


def _flush_delayed_writes() -> None:
    with contextlib.suppress(IndexError):  # another thread may take the last one
        while _delayed_writes:
            write = _delayed_writes.pop(0)
            write()


def _write(text: str, *, err: bool, nl: bool = True, **style: Any) -> None:
    stream = sys.stderr if err else next(iter(_saved_stdouts), sys.stdout)
    if err or stream.isatty():
        text = printable(text)
    if style and stream.isatty() and not os.environ.get("NO_COLOR"):
        text = click.style(text, **style)
    click.echo(text, stream, nl=nl, color=True)


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Within this context, send to stderr whatever plugins and their child processes print.

    `echo` still writes to the real stdout, so a command's results stay clean.
    """
    sys.stdout.flush()
    with open(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace") as stdout:
        _saved_stdouts.append(stdout)
        os.dup2(2, 1)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout.fileno(), 1)
            _saved_stdouts.remove(stdout)


def print_json(value: object) -> None:
    """Print a value as indented JSON."""
    echo(json.dumps(value, indent=2))
