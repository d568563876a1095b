"""Reading stdin in a thread that can be told to stop."""

import contextlib
import select
import sys
import threading

if sys.platform == "win32":
    import msvcrt
else:
    import termios

_POLL_SECONDS = 0.05


def read_line(stop: threading.Event) -> str:
    """Return the next line, or "" if the input ends, `stop` is set or the program is exiting."""
    while not stop.is_set() and threading.main_thread().is_alive():
        if sys.platform == "win32" or select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
            return "" if stop.is_set() else sys.stdin.readline()
    return ""


def discard_typed_input() -> None:
    """Drop the keys that were pressed before a question appeared. They are no answer to it."""
    if sys.platform == "win32":
        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        with contextlib.suppress(termios.error, OSError):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
