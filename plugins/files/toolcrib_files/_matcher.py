"""Matching a regular expression, as a program of its own.

A pattern that backtracks holds the GIL, and nothing within its process can stop it.
"""

import faulthandler
import marshal
import re
import sys

_MOST_HITS = 1000
_LONGEST_EXCERPT = 240


def _excerpt(line: str, at: int) -> str:
    start = max(0, min(at - _LONGEST_EXCERPT // 3, len(line) - _LONGEST_EXCERPT))
    end = start + _LONGEST_EXCERPT
    return "..." * (start > 0) + line[start:end] + "..." * (end < len(line))


def _answer(value: str | list[tuple[int, str]]) -> None:
    marshal.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _request() -> str:
    """The watchdog is written in C and needs no GIL. It also ends a search whose parent died."""
    faulthandler.cancel_dump_traceback_later()
    text, seconds = marshal.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(min(seconds, 1e6), exit=True)
    return str(text)


def _serve() -> None:
    """Answer a pattern with its fault, if any; then each text with its hits and their lines."""
    try:
        search = re.compile(_request()).search
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        _answer(str(error))
        return
    _answer("")
    while True:
        lines = _request().removesuffix("\n").split("\n")
        found = [(index, match) for index, match in enumerate(map(search, lines)) if match]
        _answer([(index, _excerpt(m.string, m.start())) for index, m in found[:_MOST_HITS]])


if __name__ == "__main__":
    _serve()
