"""Permission rules: globs on `OPERATION:TARGET`.

If a rule can be read as a glob or as literal text, a deny rule matches both. An allow rule matches
only the glob.
"""

import fnmatch
import glob
import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._storage import as_file_name

OPERATIONS = ("read", "write", "execute")

_ESCAPED_BRACKET = "[[]"
_BEFORE_WILDCARD = re.compile(r"[^*?[]*")
_BEFORE_WILDCARD_WITH_ESCAPES = re.compile(r"(?:[^*?[]|\[\[\])*")
_ANY_FOLDERS = re.compile(r"(?<=[/\\])\*\*[/\\]")
# Where the usual file systems treat differently spelt names as one file.
_CASE_INSENSITIVE_PLATFORMS = ("darwin", "win32")


class Glob(NamedTuple):
    """One of the patterns that a rule stands for."""

    pattern: str
    denies: bool

    def matches(self, operation: str, target: str) -> bool:
        permission = f"{operation}:{target}"
        if fnmatch.fnmatch(permission, self.pattern):
            return True
        # Some volumes on these platforms do tell the spellings apart, so allow rules stay exact.
        ignores_case = sys.platform in _CASE_INSENSITIVE_PLATFORMS and target.startswith("file:")
        if self.denies and ignores_case:
            return fnmatch.fnmatch(_fold(permission), _fold(self.pattern))
        return False


def deny_write_rule(file: str | os.PathLike[str]) -> str:
    """Return the deny rule that protects one file from being written."""
    return f"write:file:{glob.escape(os.path.realpath(file))}"


def globs_of(rules: Iterable[str], *, denies: bool) -> list[Glob]:
    """Check the rules, and return their globs. Relative paths start at the working folder."""
    patterns = []
    for rule in [rules] if isinstance(rules, str) else rules:
        for reading in _bracket_readings(rule) if denies else [rule]:
            patterns += _expand_folders(resolve_rule(reading, os.curdir, denies=denies), denies)
    return [Glob(pattern, denies) for pattern in dict.fromkeys(patterns)]


def resolve_rule(rule: str, folder: str | os.PathLike[str], *, denies: bool) -> str:
    """Check a rule. If it is about files, make its path absolute and resolve links, as in a target.

    Raises:
        ToolcribError: The rule could never match.
    """
    operation, colon, target = rule.partition(":")
    has_kind = ":" in target or "*" in (target if colon else operation)
    if not has_kind or not fnmatch.filter(OPERATIONS, operation):
        raise ToolcribError(
            f'The rule "{rule}" can never match. A rule is OPERATION:KIND:PLACE, such as '
            '"write:file:out/*", where the operation is read, write, execute or *.'
        )
    if not target.startswith("file:"):
        return rule
    path = as_file_name(target.removeprefix("file:"))
    if path == "*" or (denies and path.startswith("*")):
        return f"{operation}:file:{path}"  # it applies in every folder
    if path.endswith(("/", os.sep)) and not denies:
        path += "*"
    return f"{operation}:file:{_resolve_path(path, folder, denies)}"


def _resolve_path(path: str, folder: str | os.PathLike[str], denies: bool) -> str:
    """Resolve the part of a path that comes before the first name with a wildcard."""
    before_wildcard = (_BEFORE_WILDCARD_WITH_ESCAPES if denies else _BEFORE_WILDCARD).match(path)
    assert before_wildcard is not None
    fixed = path if before_wildcard[0] == path else os.path.dirname(before_wildcard[0])
    rest = path.removeprefix(fixed).lstrip("/" + os.sep)
    literal = os.path.expanduser(fixed.replace(_ESCAPED_BRACKET, "["))
    start = glob.escape(os.path.realpath(os.path.join(folder, literal)))
    return os.path.join(start, rest) if rest else start


def _bracket_readings(rule: str) -> list[str]:
    """Return the rule as written, and with the brackets of any of its names as plain text.

    `app/[id]/*` is a valid glob, but far more likely means the folder that is named `[id]`.
    """
    operation, colon, target = rule.partition(":")
    choices = [
        [name, name.replace("[", _ESCAPED_BRACKET)] if "[" in name else [name]
        for name in re.split(r"([/\\])", target)
    ]
    return [operation + colon + "".join(names) for names in itertools.product(*choices)]


def _expand_folders(rule: str, denies: bool) -> list[str]:
    """Let `**/` match any number of folders, or none. Let a denied folder cover its contents."""
    if not rule.partition(":")[2].startswith("file:"):
        return [rule]
    first, *rest = _ANY_FOLDERS.split(rule.rstrip("/") if denies else rule)
    patterns = [first]
    for part in rest:
        patterns = [start + folders + part for start in patterns for folders in ("", "*/")]
    if denies:
        patterns += [f"{pattern}/*" for pattern in patterns]
    return patterns


def _fold(text: str) -> str:
    """Return a form that is the same for all cases, and for composed and decomposed accents."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())
