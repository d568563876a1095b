"""Asking the person at the terminal for permission."""

import contextlib
import itertools
import select
import sys
import threading

from toolcrib._calls import ErrorKind
from toolcrib._cli.terminal import conversation
from toolcrib._events import ToolCallFailed
from toolcrib._permissions import Answer, PermissionRequest

_ONCE = {"[y]es": Answer.ALLOW, "[n]o": Answer.DENY}
_LASTING = {
    "this [s]ession": Answer.ALLOW_SESSION,
    "[a]lways": Answer.ALLOW_ALWAYS,
    "ne[v]er": Answer.DENY_ALWAYS,
}

_asked = itertools.count()
_withdrawn = [threading.Event()]  # of the questions that are open or wait their turn


def ask_at_terminal(request: PermissionRequest) -> Answer:
    """Enter alone, or the end of input, is a no."""
    choices = _ONCE if request.conditional else _ONCE | _LASTING
    answers = {"": Answer.DENY}
    for label, answer in choices.items():
        letter, word = label.partition("[")[2][0], label.replace("[", "").replace("]", "")
        answers |= dict.fromkeys((letter, word, word.split()[-1]), answer)

    (question, *arguments), withdrawn = str(request).split("\n"), _withdrawn[0]
    with conversation() as say:
        if withdrawn.is_set():
            return Answer.DENY
        if next(_asked) or request.context.messages:  # nobody can have foreseen this question
            _drop_what_was_typed()
        say(question, bold=True)
        for line in arguments:
            say(line)
        while True:
            say(f"Allow? {', '.join(choices)}: ", nl=False)
            if not (line := _read_line(withdrawn)):
                say("")
            if (word := line.strip().lower()) in answers:
                return answers[word]


def withdraw_questions(event: object) -> None:
    """Ctrl-C does not reach a sync tool's thread. A question there would go on reading keys."""
    if isinstance(event, ToolCallFailed) and event.result.error is ErrorKind.INTERRUPTED:
        earlier, _withdrawn[0] = _withdrawn[0], threading.Event()
        earlier.set()
        if sys.platform != "win32":  # there, only Enter ends a question
            with conversation():  # so that what is printed next does not come before its end
                pass


def _read_line(withdrawn: threading.Event) -> str:
    while not withdrawn.is_set():
        if sys.platform == "win32" or select.select([sys.stdin], [], [], 0.05)[0]:
            return "" if withdrawn.is_set() else sys.stdin.readline()
    return ""


def _drop_what_was_typed() -> None:
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        with contextlib.suppress(termios.error, OSError):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
