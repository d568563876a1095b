"""The entries below a folder that match a glob."""

import contextlib
import fnmatch
import re
from collections.abc import Callable, Iterator

from toolcrib import ToolError
from toolcrib_files import _disk
from toolcrib_files._roots import Place, Roots

# `**` does not enter these. A path or a pattern that names one does.
_BULK = frozenset({".git", ".hg", ".nox", ".tox", ".venv", "__pycache__", "node_modules"})
_MOST_ALTERNATIVES = 64

Glob = tuple[str, ...]  # what is left of a pattern, as one glob for each level


def walk(
    roots: Roots, start: Place, pattern: str, check_time: Callable[[], object]
) -> Iterator[tuple[Place, bool]]:
    """Each match in order, and whether it is a folder.

    A link is left out if it leaves the roots, and is never entered.
    """
    stack = [(start, iter(_disk.entries(start)), _skipping_levels(_parse(pattern)))]
    while stack:
        check_time()
        folder, entries, globs = stack[-1]
        if (entry := next(entries, None)) is None:
            stack.pop()
            continue
        matching = {glob for glob in globs if glob and fnmatch.fnmatchcase(entry.name, glob[0])}
        place = folder.child(entry.name)
        if () in _skipping_levels({glob[1:] for glob in matching}):
            if not entry.is_link:
                yield place, entry.is_folder
            elif target := roots.resolve(place.path, place.label):
                yield target, target.path.is_dir()
        below = {glob[1:] for glob in matching if glob[0] != "**" and glob[1:]}
        below |= {glob for glob in matching if glob[0] == "**" and entry.name not in _BULK}
        if below and entry.is_folder and not entry.is_link:
            with contextlib.suppress(ToolError):  # it is not ours to read, or has just gone
                stack.append((place, iter(_disk.entries(place)), _skipping_levels(below)))


def _skipping_levels(globs: set[Glob]) -> set[Glob]:
    """`**` may also stand for no folder at all."""
    return globs | {glob[1:] for glob in globs if glob[:1] == ("**",) and glob[1:]}


def _parse(pattern: str) -> set[Glob]:
    globs, waiting = set[Glob](), [pattern]
    for _ in range(2 * _MOST_ALTERNATIVES):
        if not waiting:
            return globs
        text = waiting.pop()
        if braces := re.search(r"\{([^{},]*,[^{}]*)\}", text):
            before, after = text[: braces.start()], text[braces.end() :]
            waiting += [before + choice + after for choice in braces[1].split(",")]
            continue
        levels = [p for p in re.sub(r"(?<![^/])(\*\*/)+(?=\*\*(/|$))", "", text).split("/") if p]
        if text.startswith("/") or ".." in levels:
            raise ToolError("A pattern cannot start with / or hold `..`. Put the folder in path.")
        globs.add(tuple(level for level in levels if level != ".") or ("*",))
    raise ToolError(f"The pattern has over {_MOST_ALTERNATIVES} alternatives. Use fewer.")
