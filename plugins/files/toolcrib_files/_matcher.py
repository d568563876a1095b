"""Matching a regular expression. This runs in a child process.

A pattern that backtracks holds the GIL, and nothing within its process can stop it.
"""

import itertools
import re
from collections.abc import Iterator

EXCERPT_LENGTH = 240

Hit = tuple[int, int]  # the index of a line, and where in that line the excerpt starts


def pattern_error(pattern: str) -> str | None:
    """Return what is wrong with a pattern, or None if it is valid."""
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        return str(error)
    return None


def find_hits(pattern: str, texts: list[str], max_hits: int) -> list[list[Hit]]:
    """Return the first `max_hits` hits of each text."""
    compiled = re.compile(pattern)
    return [list(itertools.islice(_hits_in(text, compiled), max_hits)) for text in texts]


def split_lines(text: str) -> list[str]:
    """Split at line feeds only. `str.splitlines` would also split at form feeds and others."""
    return text.removesuffix("\n").split("\n")


def _hits_in(text: str, pattern: re.Pattern[str]) -> Iterator[Hit]:
    lines = split_lines(text)
    for index in itertools.compress(itertools.count(), map(pattern.search, lines)):
        for start in _excerpt_starts(lines[index], pattern):
            yield index, start


def _excerpt_starts(line: str, pattern: re.Pattern[str]) -> Iterator[int]:
    """Yield the starts of as many excerpts as it takes to show every match in a line."""
    last_start = len(line) - EXCERPT_LENGTH
    if last_start <= 0:
        yield 0
        return
    shown_until = 0
    for match in pattern.finditer(line):
        if shown_until and (match.end() <= shown_until or not match[0]):
            continue
        start = max(0, min(match.start() - EXCERPT_LENGTH // 3, last_start))
        yield start
        shown_until = start + EXCERPT_LENGTH
