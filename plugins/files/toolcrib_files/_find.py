"""Listing and searching, within a time limit and as far as deny rules let a call see."""

import asyncio
import contextlib
import itertools
import marshal
import os
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from typing import Any

from toolcrib import ToolContext, ToolError
from toolcrib_files import _matcher
from toolcrib_files._content import BLOCK, Content, opened
from toolcrib_files._roots import Place, Roots
from toolcrib_files._settings import Settings
from toolcrib_files._walk import walk

_MOST_LINES = 1000

Lines = Generator[str, None, None]


class Finder:
    """One listing or search. It is made on the event loop, and works in a thread."""

    def __init__(self, roots: Roots, settings: Settings, context: ToolContext, room: int) -> None:
        self._roots, self._settings, self._context, self._room = roots, settings, context, room
        self._loop = asyncio.get_running_loop()
        self._deadline = time.monotonic() + settings.search_timeout

    async def list(self, start: Place, pattern: str) -> str:
        nothing = f"Nothing in {start.label} matches {pattern}. To look deeper, start it with **/."
        nothing = f"{start.label} is empty." if pattern == "*" else nothing
        return await asyncio.to_thread(self._report, self._listed(start, pattern), nothing)

    async def search(self, start: Place, pattern: str) -> str:
        nothing = f"No matches in {start.label}. Try a shorter pattern, or (?i) to ignore case."
        return await asyncio.to_thread(self._report, self._found(start, pattern), nothing)

    def _report(self, lines: Lines, nothing: str) -> str:
        kept, room = list[str](), self._room
        try:
            with contextlib.closing(lines):
                for line in lines:
                    if (room := room - len(line) - 1) < 0 or len(kept) == _MOST_LINES:
                        kept.append("[There are more. Use a narrower path or pattern.]")
                        break
                    kept.append(line)
        except TimeoutError:
            message = (
                f"Stopped at the time limit of {self._settings.search_timeout:g} seconds. "
                "Use a narrower path, or a simpler pattern with no repeat inside a repeat."
            )
            if not kept:
                raise ToolError(message) from None
            kept.append(f"[{message}]")
        return "\n".join(kept) or nothing

    def _listed(self, start: Place, pattern: str) -> Lines:
        if os.path.isfile(start.path):
            raise ToolError(f"{start.label} is a file. Read it, or list its folder.")
        for place, is_folder in walk(self._roots, start, pattern, self._deadline):
            if self._may_read(place):
                yield _one_line(place.label) + "/" * is_folder

    def _found(self, start: Place, pattern: str) -> Lines:
        with _matching(pattern, self._settings.search_timeout) as match:
            if not os.path.isdir(start.path):
                yield from self._hits(start, match)
                return
            for place, is_folder in walk(self._roots, start, "**", self._deadline):
                with contextlib.suppress(ToolError):  # a secret, a pipe, or not ours to read
                    hits = iter(()) if is_folder else self._hits(place, match)
                    if (first := next(hits, None)) and self._may_read(place):
                        yield from itertools.chain([first], hits)

    def _hits(self, place: Place, match: Callable[[str], Any]) -> Iterator[str]:
        with opened(place, self._settings) as content:
            number, label = 1, _one_line(place.label)
            for text in _whole_lines(content):
                yield from (f"{label}:{number + index}: {line}" for index, line in match(text))
                number += text.count("\n")

    def _may_read(self, place: Place) -> bool:
        """Permission for a folder says nothing of a rule on a file within it."""
        asked = time.monotonic()
        question = self._context.permits(place.needs("read"))
        is_allowed = asyncio.run_coroutine_threadsafe(question, self._loop).result()
        self._deadline += time.monotonic() - asked
        return is_allowed


def _whole_lines(content: Content) -> Iterator[str]:
    """Blocks that end where a line does, unless that line is longer than a block."""
    if content.encoding is None:
        return
    rest = ""
    for block in content.blocks():
        text = rest + content.encoding.shown(block)
        end = text.rfind("\n") + 1 or (len(text) if len(text) > BLOCK else 0)
        yield from filter(None, [text[:end]])
        rest = text[end:]
    yield from filter(None, [rest])


@contextlib.contextmanager
def _matching(pattern: str, seconds: float) -> Iterator[Callable[[str], Any]]:
    command = [sys.executable, "-I", "-S", _matcher.__file__, str(seconds)]
    process: Any = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )

    def match(text: str) -> Any:
        try:
            marshal.dump(text, process.stdin)
            process.stdin.flush()
            return marshal.load(process.stdout)
        except (OSError, EOFError):
            raise TimeoutError from None  # it has ended itself

    try:
        if fault := match(pattern):
            raise ToolError(
                f"The pattern is not a valid regular expression: {fault}. "
                "To find a character such as ( or [ itself, put a backslash before it."
            )
        yield match
    finally:
        process.kill()
        process.communicate()


def _one_line(label: str) -> str:
    return label if label.isprintable() else ascii(label)
