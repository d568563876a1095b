"""The kinds of change that `toolcrib diff` reports."""

import difflib
from collections.abc import Iterator
from typing import Any, NamedTuple

from toolcrib_devtools._schemas import to_json

BREAKING = "breaking"  # Something that worked may stop working, or may do something else.
COMPATIBLE = "compatible"  # Everything that worked still works.
WORDING = "wording"  # Only the text that a model reads has changed.

# Calls and rules follow an alias, but middleware sees only the current name.
RENAME_NOTE = "which still works as an alias. Update any middleware that matches it by name"


class Change(NamedTuple):
    """One difference within a tool.

    Attributes:
        kind: `BREAKING`, `COMPATIBLE` or `WORDING`.
        detail: A summary, which may be followed by the lines of a diff.
        is_about_alias: True if it concerns only names, and not the values that a schema accepts.
    """

    kind: str
    detail: str
    is_about_alias: bool = False


class ToolChange(NamedTuple):
    """One entry of the report. A renamed tool appears under its new name."""

    tool: str
    kind: str
    detail: str


def wording_changes(subject: str, old: Any, new: Any) -> Iterator[Change]:
    """Yield one change with a line-by-line diff, if the two values differ."""
    if to_json(old) == to_json(new):
        return
    diff = list(difflib.unified_diff(_lines_of(old), _lines_of(new), lineterm="", n=1))
    without_headers = [line for line in diff[2:] if not line.startswith("@@")]
    lines = [f"{line[0]} {line[1:]}" for line in without_headers]
    yield Change(WORDING, "\n".join([f"{subject}:", *lines]))


def _lines_of(value: Any) -> list[str]:
    if value is None or value == "":
        return []
    return (value if isinstance(value, str) else to_json(value)).split("\n")
