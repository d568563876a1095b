"""Allow and deny lists. A pattern is `PLUGIN` or `PLUGIN:TOOL`, with globs."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

_WILDCARD = re.compile(r"[*?[]")


class Pattern(NamedTuple):
    """One entry of a list: its text as written, and its two globs."""

    text: str
    plugin: str
    tool: str

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        plugin, colon, tool = text.strip().partition(":")
        return cls(text, plugin, tool if colon else "*")

    @property
    def names_one_plugin(self) -> bool:
        return not _WILDCARD.search(self.plugin)

    def matches_plugin(self, name: str) -> bool:
        return fnmatchcase(name, self.plugin)

    def matches_tool(self, name: str) -> bool:
        return fnmatchcase(name, self.tool)

    def may_match_group(self, prefix: str) -> bool:
        """Return False only if no tool name that starts with `prefix` can match."""
        literal_start = _WILDCARD.split(self.tool)[0]
        has_wildcard = literal_start != self.tool
        return literal_start.startswith(prefix) or (
            has_wildcard and prefix.startswith(literal_start)
        )

    def matches_whole_group(self, prefix: str) -> bool:
        """Return True only if every tool name that starts with `prefix` matches."""
        return self.tool.endswith("*") and self.matches_tool(prefix)


class AllowDenyLists(NamedTuple):
    """Decides which plugins and tools are allowed. The deny list wins.

    Attributes:
        required: The plugins that are loaded whatever the lists say. The lists still choose among
            their tools, but an allow-list that does not mention such a plugin admits them all.
    """

    allow: tuple[Pattern, ...]
    deny: tuple[Pattern, ...]
    required: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls, allow: Iterable[str] | None, deny: Iterable[str], required: Iterable[str] = ()
    ) -> "AllowDenyLists":
        """If `allow` is None every plugin is allowed, and if it is empty none is."""
        return cls(_parse(["*"] if allow is None else allow), _parse(deny), tuple(required))

    def position(self, plugin: str) -> int | None:
        """Return the plugin's place in the allow-list, or None if it must not be imported."""
        is_required = plugin in self.required
        if not is_required and any(each.tool == "*" for each in _about(plugin, self.deny)):
            return None
        for position, pattern in enumerate(self.allow):
            if pattern.matches_plugin(plugin):
                return position
        return len(self.allow) if is_required else None

    def allows(self, plugin: str, names: Collection[str]) -> bool:
        """Return whether the allow-list matches any of the names of one tool."""
        return _any_matches(self._allowing(plugin), names)

    def denies(self, plugin: str, names: Collection[str]) -> bool:
        """Return whether the deny list matches any of the names of one tool."""
        return _any_matches(_about(plugin, self.deny), names)

    def may_admit_group(self, plugin: str, *prefixes: str) -> bool:
        """Return whether the lists could admit a tool whose name starts with such a prefix."""
        allow, deny = self._allowing(plugin), _about(plugin, self.deny)
        is_allowed = any(each.may_match_group(prefix) for each in allow for prefix in prefixes)
        is_denied = any(each.matches_whole_group(prefix) for each in deny for prefix in prefixes)
        return is_allowed and not is_denied

    def allows_by_name(self, plugin: str) -> bool:
        """Return whether the allow-list spells out the plugin's name."""
        return any(pattern.plugin == plugin for pattern in self.allow)

    def for_script(self, name: str, *, is_installed_too: bool) -> "AllowDenyLists":
        """Return the lists for the tools of a file that was loaded by name.

        They are all allowed, unless an entry names the file or a deny entry names a tool. So
        `--deny '*'` leaves just the file.

        Args:
            is_installed_too: An installed plugin has the same name, and entries mean that one.
        """

        def names_it(pattern: Pattern) -> bool:
            return pattern.plugin == name and not is_installed_too

        def denies_its_tools(pattern: Pattern) -> bool:
            return names_it(pattern) if pattern.names_one_plugin else pattern.tool != "*"

        allow = _about(name, self.allow) if any(map(names_it, self.allow)) else _parse(["*"])
        return AllowDenyLists(tuple(allow), tuple(filter(denies_its_tools, self.deny)))

    def _allowing(self, plugin: str) -> list[Pattern]:
        patterns = _about(plugin, self.allow)
        return [Pattern.parse(plugin)] if not patterns and plugin in self.required else patterns


def as_entries(entries: Iterable[str]) -> tuple[str, ...]:
    """Return the entries of a list that a program has passed. A lone string is one entry."""
    return (entries,) if isinstance(entries, str) else tuple(entries)


def _parse(patterns: Iterable[str]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern.parse, as_entries(patterns)))


def _about(plugin: str, patterns: Iterable[Pattern]) -> list[Pattern]:
    return [pattern for pattern in patterns if pattern.matches_plugin(plugin)]


def _any_matches(patterns: Iterable[Pattern], names: Collection[str]) -> bool:
    return any(pattern.matches_tool(name) for pattern in patterns for name in names)
