"""Asking the person at the terminal for permission."""

import asyncio
import sys
import threading
from collections.abc import Awaitable
from typing import NamedTuple

from toolcrib._calls import ErrorKind
from toolcrib._cli.keyboard import discard_typed_input, read_line
from toolcrib._cli.terminal import exclusive_terminal
from toolcrib._events import ToolCallFailed
from toolcrib._permissions import Answer, PermissionRequest


class _Choice(NamedTuple):
    label: str
    replies: tuple[str, ...]
    answer: Answer


_FOR_ONE_CALL = [
    _Choice("[y]es", ("y", "yes"), Answer.ALLOW),
    _Choice("[n]o", ("n", "no", ""), Answer.DENY),
]
_REMEMBERED = [
    _Choice("this [s]ession", ("s", "session", "this session"), Answer.ALLOW_SESSION),
    _Choice("[a]lways", ("a", "always"), Answer.ALLOW_ALWAYS),
    _Choice("ne[v]er", ("v", "never"), Answer.DENY_ALWAYS),
]


class TerminalPrompt:
    """Asks permission questions one at a time, from whichever thread needs an answer."""

    def __init__(self) -> None:
        self._has_asked = False
        # Shared by the questions that are open or waiting. Later questions get a new one.
        self._withdrawn = threading.Event()

    def ask(self, request: PermissionRequest) -> Answer:
        """Ask until the reply is valid. Enter alone, or the end of input, means no."""
        choices = _FOR_ONE_CALL if request.conditional else _FOR_ONE_CALL + _REMEMBERED
        answers = {reply: choice.answer for choice in choices for reply in choice.replies}
        question, *arguments = str(request).split("\n")
        withdrawn = self._withdrawn
        with exclusive_terminal() as write:
            if withdrawn.is_set():
                return Answer.DENY
            # Discard typed-ahead input, except at the first prompt of a direct call.
            if self._has_asked or request.context.messages:
                discard_typed_input()
            self._has_asked = True
            write(question, bold=True)
            for line in arguments:
                write(line)
            while True:
                write(f"Allow? {', '.join(choice.label for choice in choices)}: ", nl=False)
                line = read_line(withdrawn)
                if not line:
                    write("")  # no Enter has ended the prompt's line
                if (reply := line.strip().lower()) in answers:
                    if line:  # otherwise nobody has answered
                        request.decided_by("the user at the terminal")
                    return answers[reply]

    def withdraw_questions(self, event: object) -> Awaitable[None] | None:
        """An event handler that denies the open and waiting questions when a call is interrupted.

        Ctrl-C does not reach a sync tool's thread, so a question there would go on reading keys.
        The questions are withdrawn at once. Awaiting the result waits until the terminal is free,
        so that later output comes after the question.
        """
        if not isinstance(event, ToolCallFailed) or event.result.error is not ErrorKind.INTERRUPTED:
            return None
        withdrawn = self._withdrawn
        self._withdrawn = threading.Event()
        withdrawn.set()
        # On Windows only Enter can end a question, so there is no use in waiting.
        return None if sys.platform == "win32" else asyncio.to_thread(_wait_for_terminal)


def _wait_for_terminal() -> None:
    with exclusive_terminal():
        pass
