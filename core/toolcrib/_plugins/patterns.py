"""Allow and deny lists. A pattern is `PLUGIN` or `PLUGIN:TOOL`, with globs."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?[]")


class Pattern(NamedTuple):
    text: str
    plugin: str
    tool: str

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        plugin, colon, tool = text.strip().partition(":")
        return cls(text, plugin, tool if colon else "*")

    def names(self, plugin: str) -> bool:
        return fnmatchcase(plugin, self.plugin)

    def covers(self, plugin: str, tool_names: Iterable[str]) -> bool:
        return self.names(plugin) and any(fnmatchcase(name, self.tool) for name in tool_names)

    def may_cover(self, prefix: str) -> bool:
        """False only if no name that starts with `prefix` can match."""
        fixed = _WILDCARD.split(self.tool)[0]
        return fixed.startswith(prefix) or (fixed != self.tool and prefix.startswith(fixed))

    def covers_all(self, prefix: str) -> bool:
        return self.tool.endswith("*") and fnmatchcase(prefix, self.tool)

    @property
    def is_outright(self) -> bool:
        return not _WILDCARD.search(self.plugin)


class Lists:
    """With no allow-list every plugin is allowed; with an empty one, none. Deny wins."""

    def __init__(self, allow: Iterable[str] | None, deny: Iterable[str]) -> None:
        self.allow = _parse(["*"] if allow is None else allow)
        self.deny = _parse(deny)

    def rank(self, plugin: str) -> int | None:
        """The plugin's place in the allow-list; None if it must not be imported."""
        if any(pattern.tool == "*" and pattern.names(plugin) for pattern in self.deny):
            return None
        return next((i for i, pattern in enumerate(self.allow) if pattern.names(plugin)), None)

    def admits(self, plugin: str, *tool_names: str) -> bool:
        """Whether a tool passes. It answers to its own name and to its prefixed one."""
        allowed = any(pattern.covers(plugin, tool_names) for pattern in self.allow)
        return allowed and not any(pattern.covers(plugin, tool_names) for pattern in self.deny)

    def may_admit(self, plugin: str, *prefixes: str) -> bool:
        """Like `admits`, for tools of which only the start of the name is known."""
        allowed = any(p.names(plugin) and any(map(p.may_cover, prefixes)) for p in self.allow)
        return allowed and not any(
            p.names(plugin) and any(map(p.covers_all, prefixes)) for p in self.deny
        )

    def names_outright(self, plugin: str) -> bool:
        return any(pattern.plugin == plugin for pattern in self.allow)


def _parse(patterns: Iterable[str]) -> list[Pattern]:
    return [Pattern.parse(text) for text in ([patterns] if isinstance(patterns, str) else patterns)]
