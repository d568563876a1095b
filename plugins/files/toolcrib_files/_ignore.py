"""Which files Git would ignore.

pathspec translates the patterns. Its matcher is not used, because it knows only one file of rules,
and because a pattern with many stars would backtrack without a time limit.
"""

import contextlib
import itertools
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import regex
from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from toolcrib import ToolError
from toolcrib_files import _disk
from toolcrib_files._roots import Place

_MAX_FILE_SIZE = 100_000
_MATCH_SECONDS = 0.5

# In pathspec, a pattern also matches everything below what it names. Git matches each entry by
# itself, so that `!docs/` does not bring back `docs/a.log`. To get that, patterns and paths are
# both given a last part that no real name can have.
_FOLDER_SUFFIX = "/\0d"
_FILE_SUFFIX = "/\0f"
_ANY_SUFFIX = "/\0?"


class _Rule(NamedTuple):
    """Consecutive lines of one ignore file that all exclude, or all re-include with `!`."""

    folder: str  # with a final slash
    pattern: regex.Pattern[str]
    excludes: bool


class IgnoreRules:
    """The rules that apply to the entries of one folder. A later rule overrides an earlier one."""

    def __init__(self, rules: tuple[_Rule, ...] = ()) -> None:
        self._rules = rules

    @classmethod
    def above(cls, place: Place) -> "IgnoreRules":
        """Return the rules of the folders from the root down to the parent of this place."""
        rules = cls()
        for folder in reversed(place.path.parents):
            if folder.is_relative_to(place.root):
                names = [name for name in (".git", ".gitignore") if os.path.lexists(folder / name)]
                rules = rules.inside(Place(place.root, folder, "."), names)
        return rules

    def inside(self, folder: Place, names: Collection[str]) -> "IgnoreRules":
        """Return the rules for a subfolder that has entries with these names."""
        rules = self._rules
        if ".git" in names:  # a repository does not inherit the rules of one around it
            rules = _read_rules(folder, ".git/info/exclude")
        if ".gitignore" in names:
            rules += _read_rules(folder, ".gitignore")
        return IgnoreRules(rules)

    def excludes(self, path: Path, is_folder: bool) -> bool:
        """Return whether an entry of the folder is ignored."""
        marked = path.as_posix() + (_FOLDER_SUFFIX if is_folder else _FILE_SUFFIX)
        for rule in reversed(self._rules):
            try:
                if rule.pattern.match(marked.removeprefix(rule.folder), timeout=_MATCH_SECONDS):
                    return rule.excludes
            except TimeoutError:
                self._rules = ()  # They only affect the order, so the search can do without them.
                break
        return False


def _read_rules(folder: Place, name: str) -> tuple[_Rule, ...]:
    try:
        with _disk.open_file(folder.child(name)) as file:
            data = file.read(_MAX_FILE_SIZE)
    except ToolError:
        return ()
    lines = os.fsdecode(data.removeprefix(b"\xef\xbb\xbf")).split("\n")
    translated = filter(None, (_translate(line.removesuffix("\r")) for line in lines))
    prefix = folder.path.as_posix().rstrip("/") + "/"
    return tuple(
        _Rule(prefix, regex.compile("|".join(pattern for pattern, _ in run)), excludes)
        for excludes, run in itertools.groupby(translated, key=lambda pair: pair[1])
    )


def _translate(line: str) -> tuple[str, bool] | None:
    """Return a line's regular expression and whether it excludes, or None if it is not a rule."""
    if line.startswith("#"):
        return None
    glob = line.removeprefix("!").rstrip(" ")
    if glob.endswith("\\") and line.endswith(" "):
        glob += " "  # the space was escaped
    suffix = _FOLDER_SUFFIX if glob.endswith("/") else _ANY_SUFFIX
    glob = glob.removesuffix("/")
    if not glob:
        return None
    glob = "/" + glob.removeprefix("/") if "/" in glob else f"**/{glob}"
    if glob.endswith("/**"):
        glob += "/*"  # everything inside a folder, but not the folder itself
    with contextlib.suppress(ValueError, regex.error):
        pattern, _ = GitIgnoreSpecPattern.pattern_to_regex(glob + suffix)
        if pattern and regex.compile(pattern):
            return pattern, not line.startswith("!")
    return None
