"""Splitting a file's text into chunks to search, and writing their hits in grep's format."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from toolcrib_files._matcher import EXCERPT_LENGTH, Hit, split_lines
from toolcrib_files._query import one_line
from toolcrib_files._roots import Place

_MAX_LINE_LENGTH = 16_000_000


class Chunk(NamedTuple):
    """Whole lines of a file, or a piece of a line that is too long to hold.

    Attributes:
        first_line: The number of the line that the text starts in.
        skipped: How many characters of that line are in earlier chunks.
        is_ignored: Whether Git ignores the file.
    """

    place: Place
    text: str
    first_line: int
    skipped: int
    is_ignored: bool = False

    @property
    def starts_file(self) -> bool:
        return self.first_line == 1 and self.skipped == 0


def split_into_chunks(place: Place, blocks: Iterator[str]) -> Iterator[Chunk]:
    """Regroup a file's blocks of text, so that a chunk ends where a line does."""
    line = 1
    skipped = 0
    pending = ""
    for block in filter(None, blocks):
        end = pending.rfind("\n") + 1
        if end:
            yield Chunk(place, pending[:end], line, skipped)
            line += pending.count("\n")
            skipped = 0
            pending = pending[end:]
        elif len(pending) > _MAX_LINE_LENGTH:
            yield Chunk(place, pending, line, skipped)
            skipped += len(pending)
            pending = ""
        pending += block
    if pending:
        yield Chunk(place, pending, line, skipped)


class FileReport:
    """Writes the result's lines for one file, whose chunks it receives in order.

    A hit is `path:line: text`, and a line of context `path-line- text`. With context, `--`
    separates lines that are not adjacent.

    Args:
        follows_output: Whether an earlier file has lines in the result.
    """

    def __init__(self, label: str, context_lines: int, follows_output: bool) -> None:
        self._label = one_line(label)
        self._context_lines = context_lines
        self._last_written = -1 if follows_output else None
        self._context_until = 0
        self._context_before = collections.deque[tuple[int, str]](maxlen=context_lines)

    def lines(self, chunk: Chunk, hits: list[Hit]) -> Iterator[str]:
        """Yield the result's lines for a chunk: its hits, and the context around them."""
        if not hits and not self._context_lines:
            return
        lines = split_lines(chunk.text)
        position = 1 if chunk.skipped else 0  # the start of that line was in an earlier chunk
        for index, start in hits:
            yield from self._context_between_hits(
                lines[position:index], chunk.first_line + position
            )
            while self._context_before:
                yield from self._write(*self._context_before.popleft(), separator="-")
            number = chunk.first_line + index
            skipped = chunk.skipped if index == 0 else 0
            yield from self._write(number, _excerpt(lines[index], start, skipped), ":")
            self._context_until = number + self._context_lines
            position = index + 1
        yield from self._context_between_hits(lines[position:], chunk.first_line + position)

    def _context_between_hits(self, lines: list[str], first_number: int) -> Iterator[str]:
        """Yield the context after the last hit, and save the context for the next hit."""
        following = max(0, self._context_until - first_number + 1)
        for index, line in enumerate(lines[:following]):
            yield from self._write(first_number + index, _excerpt(line), "-")
        for index in range(max(following, len(lines) - self._context_lines), len(lines)):
            self._context_before.append((first_number + index, _excerpt(lines[index])))

    def _write(self, number: int, text: str, separator: str) -> Iterator[str]:
        has_gap = self._last_written is not None and number > self._last_written + 1
        if has_gap and self._context_lines:
            yield "--"
        self._last_written = number
        yield f"{self._label}{separator}{number}{separator} {text}"


def _excerpt(line: str, start: int = 0, skipped: int = 0) -> str:
    """Return part of a line from `start`, marked where text is left out before or after it."""
    end = start + EXCERPT_LENGTH
    before = "..." if skipped or start else ""
    after = f"... [continues at column {skipped + end + 1}]" if end < len(line) else ""
    return before + line[start:end] + after
