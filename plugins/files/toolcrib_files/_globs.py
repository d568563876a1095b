"""Globs, which are matched one folder level at a time."""

import fnmatch
import re

from toolcrib import ToolError
from toolcrib_files._names import appearance, decode_name

# `**` does not enter these folders. A path or a pattern that names one does.
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".nox", ".tox", ".venv", "__pycache__", "node_modules"}
)
_MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")

Glob = tuple[str, ...]  # the levels of a pattern that are still to be matched


def parse_globs(pattern: str) -> set[Glob]:
    """Return a glob for each alternative of a pattern such as `src/**/*.{py,md}`."""
    globs = set()
    for text in _expand_braces(pattern):
        levels: list[str] = []
        for level in text.split("/"):
            is_repeated = level == "**" and levels[-1:] == ["**"]
            if level not in ("", ".") and not is_repeated:
                levels.append(level)
        if text.startswith("/") or ".." in levels:
            raise ToolError("A glob cannot start with / or contain `..`. Put the folder in path.")
        globs.add(tuple(levels) or ("*",))
    return globs


def parse_file_filter(pattern: str) -> set[Glob]:
    """Return the globs of a search. As in ripgrep, one without a slash applies at any depth."""
    if pattern.startswith("!"):
        raise ToolError("glob cannot exclude files. Name those to search, as in *.{py,md}.")
    globs = set()
    for text in _expand_braces(pattern):
        if text.endswith("/"):
            text += "**"
        globs |= parse_globs(text if "/" in text else f"**/{text}")
    return globs


def match_entry(globs: set[Glob], name: str) -> tuple[bool, set[Glob]]:
    """Return whether a folder's entry matches, and the globs for the entries inside it."""
    # `**` may also stand for no folder at all.
    globs = globs | {glob[1:] for glob in globs if glob[0] == "**" and glob[1:]}
    matching = [glob for glob in globs if _matches(name, glob[0])]
    inside = {glob[1:] for glob in matching if glob[0] != "**" and glob[1:]}
    if name not in _SKIPPED_FOLDERS:
        inside |= {glob for glob in matching if glob[0] == "**"}
    return any(len(glob) == 1 for glob in matching), inside


def _matches(name: str, level: str) -> bool:
    """Return whether a name matches one level of a glob, exactly or by how it looks."""
    if fnmatch.fnmatchcase(name, level):
        return True
    if name.isascii() and level.isascii():
        return False
    return fnmatch.fnmatchcase(appearance(decode_name(name)), appearance(level))


def _expand_braces(pattern: str) -> list[str]:
    """Return the alternatives of a pattern: `*.{py,md}` becomes `*.py` and `*.md`."""
    expanded: list[str] = []
    pending = [pattern]
    while pending:
        text = pending.pop()
        if braces := _BRACES.search(text):
            before, after = text[: braces.start()], text[braces.end() :]
            pending += [before + choice + after for choice in braces[1].split(",")]
        else:
            expanded.append(text)
        if len(expanded) + len(pending) > _MAX_ALTERNATIVES:
            raise ToolError(f"The glob has over {_MAX_ALTERNATIVES} alternatives. Use fewer.")
    return expanded
