"""Permission rules: globs on `OPERATION:TARGET`."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable

from toolcrib._errors import ToolcribError

OPERATIONS = ("read", "write", "execute")


def never_written(file: str | os.PathLike[str]) -> str:
    """The deny rule that protects one file."""
    return f"write:file:{glob.escape(os.path.realpath(file))}"


def resolve_rule(rule: str, folder: str | os.PathLike[str], *, denies: bool) -> str:
    """Check a rule, and make the path of a `file:` rule as canonical as a target's."""
    operation, colon, target = rule.partition(":")
    has_kind = ":" in target or "*" in (target if colon else operation)
    if not has_kind or not fnmatch.filter(OPERATIONS, operation):
        raise ToolcribError(
            f'The rule "{rule}" can never match. A rule is OPERATION:KIND:PLACE, such as '
            '"write:file:out/*", where the operation is read, write, execute or *.'
        )
    path = target.removeprefix("file:")
    if path == target or path == "*" or (denies and path.startswith("*")):
        return rule
    path += "*" if path.endswith(("/", os.sep)) and not denies else ""
    fixed = re.split(r"[*?[]", path)[0]
    fixed = path if fixed == path else os.path.dirname(fixed)
    start = glob.escape(os.path.realpath(os.path.join(folder, os.path.expanduser(fixed))))
    rest = path[len(fixed) :].lstrip("/" + os.sep)
    return f"{operation}:file:{os.path.join(start, rest) if rest else start}"


def globs_of(rules: Iterable[str], *, denies: bool) -> list[str]:
    """In a path, `**` may be no folder at all, and to deny a folder is to deny what is in it."""
    globs = []
    for given in [rules] if isinstance(rules, str) else rules:
        rule = resolve_rule(given, os.curdir, denies=denies)
        forms = [rule]
        if rule.partition(":")[2].startswith("file:"):
            first, *rest = re.split(r"(?<=[/\\])\*\*[/\\]", rule.rstrip("/") if denies else rule)
            forms = [first]
            for part in rest:
                forms = [form + levels + part for form in forms for levels in ("", "*/")]
            forms += [f"{form}/*" for form in forms if denies]
        globs += forms
    return globs
