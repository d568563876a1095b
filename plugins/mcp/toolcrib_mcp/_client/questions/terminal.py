"""Asking a server's question at the terminal."""

import shutil
import sys
import textwrap
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from toolcrib_mcp._client.endpoint import Caller
from toolcrib_mcp._client.questions.callback import run_in_own_thread
from toolcrib_mcp._client.questions.question import Question, Reply

if TYPE_CHECKING:
    from toolcrib_mcp._client.questions.forms import Field

_MARGIN = "  | "  # marks the server's text, so that it cannot be mistaken for toolcrib's
_MIN_WIDTH = 20
_HINTS = {
    "boolean": "yes or no",
    "integer": "a whole number",
    "number": "a number",
    "array": "separated by commas",
}


def is_terminal_available() -> bool:
    """Return whether this is a `toolcrib` command that calls tools for a user at a terminal.

    It is false in these cases, even at a terminal:

    - In a program that uses toolcrib as a library, because stdin belongs to that program.
    - In `toolcrib serve`, because its callers are not at its terminal.
    - In commands such as `lock`, which must see the same tools at a terminal as in CI. A server may
      list more tools to a client that can answer questions.
    """
    if "click" not in sys.modules:
        return False
    import click

    context = click.get_current_context(silent=True)
    # The commands that call tools are those with the option --yes.
    if context is None or "yes" not in context.params or context.command.name == "serve":
        return False
    from toolcrib.cli import main

    return context.find_root().command is main and sys.stdin.isatty() and sys.stderr.isatty()


async def ask_at_terminal(question: Question, caller: Caller) -> Reply:
    """Wait for the terminal, and ask. If this is cancelled, the question is withdrawn."""
    from toolcrib.cli import discard_typed_input, exclusive_terminal

    withdrawn = threading.Event()

    def converse() -> Reply:
        with exclusive_terminal() as write:
            if withdrawn.is_set():
                return None
            discard_typed_input()
            try:
                return _Dialog(question, write, withdrawn).run()
            except EOFError:
                write("")  # End the prompt's line, since the user did not press Enter.
                return None

    try:
        # Python must wait for this thread at exit, because it prints the output that was held back
        # during the question. On Windows it is a daemon, because only Enter can end it there.
        return await run_in_own_thread(converse, daemon=sys.platform == "win32")
    finally:
        withdrawn.set()


class _Dialog:
    """One question. Its methods raise EOFError if the input ends or the question is withdrawn.

    Args:
        write: Prints a line, with control characters escaped.
    """

    def __init__(
        self, question: Question, write: Callable[..., None], withdrawn: threading.Event
    ) -> None:
        self._question = question
        self._server = _one_line(question.server)
        self._write = write
        self._withdrawn = withdrawn

    def run(self) -> Reply:
        from toolcrib_mcp._client.questions.forms import fields_of  # it imports the validator

        self._write(f'The MCP server "{self._server}" asks:', bold=True)
        self._quote(self._question.message)
        if self._question.url is not None:
            return self._ask_to_visit(self._question.url)
        fields = fields_of(self._question.schema or {})
        if not fields:
            return self._choose("Accept?", "yes", "no") == "yes"
        if self._choose("Answer it?", "yes", "no") == "no":
            return False
        values = {field.name: field.default for field in fields}
        while True:
            values = {field.name: self._fill_in(field, values[field.name]) for field in fields}
            choice = self._choose(f'Send this to "{self._server}"?', "yes", "no", "edit")
            if choice != "edit":
                return values if choice == "yes" else False

    def _ask_to_visit(self, url: str) -> bool:
        host = _web_host(url)
        if host is None:
            self._write("That is declined, since the address to visit is not that of a web page.")
            return False
        self._write(f"If you agree, open this page of {host} in a browser:")
        self._write(_MARGIN + "".join(url.split()))  # not wrapped, so that it can be copied
        return self._choose("Have you finished there?", "yes", "no") == "yes"

    def _fill_in(self, field: "Field", current: Any) -> Any:
        """Return the field's value. Enter alone keeps the current one, which may be None."""
        self._quote(_one_line(str(field.schema.get("title") or field.name)))
        if description := field.schema.get("description"):
            self._quote(str(description))
        for number, (_, label) in enumerate(field.choices, 1):
            self._quote(f"  {number}. {_one_line(label)}")
        hints = [_HINTS[field.kind]] if field.kind in _HINTS else []
        if current is not None:
            hints.append(f"Enter keeps {field.describe(current)!r}")
        elif not field.is_required:
            hints.append("optional")
        prompt = f"Value ({'; '.join(hints)}): " if hints else "Value: "
        while True:
            text = self._read(prompt)
            if not text and (current is not None or not field.is_required):
                return current
            if not text:
                self._write("A value is required.")
                continue
            try:
                return field.parse(text)
            except ValueError as error:
                self._write(_one_line(str(error)))

    def _choose(self, question: str, *choices: str) -> str:
        """Ask until the reply is a choice or its first letter."""
        labels = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
        while True:
            reply = self._read(f"{question} {labels}: ").lower()
            for choice in choices:
                if reply in (choice, choice[0]):
                    return choice

    def _read(self, prompt: str) -> str:
        from toolcrib.cli import read_line  # imports click, which a library user does not need

        self._write(prompt, nl=False)
        if line := read_line(self._withdrawn):
            return line.strip()
        raise EOFError

    def _quote(self, text: str) -> None:
        """Print the server's text. It is wrapped here, so that every line gets the margin."""
        width = max(shutil.get_terminal_size().columns - len(_MARGIN), _MIN_WIDTH)
        for line in text.splitlines():
            for part in textwrap.wrap(line, width) or [""]:
                self._write(_MARGIN + part)


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _web_host(url: str) -> str | None:
    """Return a web URL's host in ASCII, which exposes look-alike letters, or else None."""
    try:
        parts = urlsplit(url)
        # A browser reads a backslash as a slash, and so would go to another host than we show.
        if parts.scheme not in ("http", "https") or not parts.hostname or "\\" in parts.netloc:
            return None
        return parts.hostname.encode("idna").decode()
    except ValueError:
        return None
