"""Listing and searching, within a time limit and as far as deny rules let a call see."""

import asyncio
import contextlib
import itertools
import marshal
import os
import re
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from typing import Any

from toolcrib import ToolContext, ToolError
from toolcrib_files import _matcher
from toolcrib_files._content import BLOCK, opened
from toolcrib_files._roots import Place, Roots
from toolcrib_files._settings import Settings
from toolcrib_files._walk import walk

_MOST_LINES = 1000
_BREAKS_A_LINE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

Lines = Generator[str, None, None]


class _OutOfTimeError(Exception):
    pass


class Finder:
    """One listing or search. It is made on the event loop, and works in a thread."""

    def __init__(self, roots: Roots, settings: Settings, context: ToolContext, room: int) -> None:
        self._roots, self._settings, self._context, self._room = roots, settings, context, room
        self._loop = asyncio.get_running_loop()
        self._deadline = time.monotonic() + settings.search_timeout
        self._matcher: Any = None

    async def list(self, start: Place, pattern: str) -> str:
        nothing = f"Nothing in {start.label} matches {pattern}. To look deeper, start it with **/."
        nothing = f"{start.label} is empty." if pattern == "*" else nothing
        return await self._in_a_thread(self._listed(start, pattern), nothing)

    async def search(self, start: Place, pattern: str) -> str:
        nothing = f"No matches in {start.label}. Try a shorter pattern, or (?i) to ignore case."
        return await self._in_a_thread(self._found(start, pattern), nothing)

    async def _in_a_thread(self, lines: Lines, nothing: str) -> str:
        try:
            return await asyncio.to_thread(self._report, lines, nothing)
        except asyncio.CancelledError:
            self._deadline = float("-inf")
            if self._matcher:
                self._matcher.kill()
            raise

    def _time_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) < 0.001:
            raise _OutOfTimeError
        return seconds

    def _report(self, lines: Lines, nothing: str) -> str:
        kept, room = list[str](), self._room
        try:
            with contextlib.closing(lines):
                for line in lines:
                    if (room := room - len(line) - 1) < 0 or len(kept) == _MOST_LINES:
                        kept.append("[There are more. Use a narrower path or pattern.]")
                        break
                    kept.append(line)
        except _OutOfTimeError:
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
        for place, is_folder in walk(self._roots, start, pattern, self._time_left):
            if self._may_read(place):
                yield _one_line(place.label) + "/" * is_folder

    def _found(self, start: Place, pattern: str) -> Lines:
        with self._matching(pattern):
            if not os.path.isdir(start.path):
                yield from self._hits(start)
                return
            for place, is_folder in walk(self._roots, start, "**", self._time_left):
                with contextlib.suppress(ToolError):  # binary, secret, a pipe, or not ours to read
                    hits = iter(()) if is_folder else self._hits(place)
                    if (first := next(hits, None)) and self._may_read(place):
                        yield from itertools.chain([first], hits)

    def _hits(self, place: Place) -> Iterator[str]:
        with opened(place, self._settings) as content:
            if content.encoding is None:
                raise ToolError(f"{place.label} is a binary file. Only text can be searched.")
            number, label = 1, _one_line(place.label)
            for text in _whole_lines(map(content.encoding.shown, content.blocks())):
                for index, line in self._match(text):
                    yield f"{label}:{number + index}: {line}"
                number += text.count("\n")

    @contextlib.contextmanager
    def _matching(self, pattern: str) -> Iterator[None]:
        command, pipe = [sys.executable, "-I", "-S", _matcher.__file__], subprocess.PIPE
        self._matcher = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        try:
            if fault := self._match(pattern):
                raise ToolError(
                    f"The pattern is not a valid regular expression: {fault}. "
                    "To find a character such as ( or [ itself, put a backslash before it."
                )
            yield
        finally:
            self._matcher.kill()
            self._matcher.communicate()

    def _match(self, text: str) -> Any:
        try:
            marshal.dump((text, self._time_left()), self._matcher.stdin)
            self._matcher.stdin.flush()
            return marshal.load(self._matcher.stdout)
        except (OSError, EOFError):
            raise _OutOfTimeError from None  # it has ended itself

    def _may_read(self, place: Place) -> bool:
        """Permission for a folder says nothing of a rule on a file within it."""
        asked = time.monotonic()
        question = self._context.permits(place.needs("read"))
        is_allowed = asyncio.run_coroutine_threadsafe(question, self._loop).result()
        self._deadline += time.monotonic() - asked
        return is_allowed


def _whole_lines(blocks: Iterator[str]) -> Iterator[str]:
    """Blocks that end where a line does, unless that line is longer than a block."""
    rest = ""
    for block in blocks:
        text = rest + block
        end = text.rfind("\n") + 1 or (len(text) if len(text) > BLOCK else 0)
        yield from filter(None, [text[:end]])
        rest = text[end:]
    yield from filter(None, [rest])


def _one_line(label: str) -> str:
    return repr(label) if _BREAKS_A_LINE.search(label) else label
