"""The names by which a pattern can mean a plugin's tool: real names and aliases, with a prefix."""

from collections.abc import Iterable

from toolcrib._config.patterns import AllowDenyLists
from toolcrib._tools.base import Tool
from toolcrib._tools.renaming import aliases_of


class ToolNames:
    """The names of all of one plugin's tools, including those that the lists keep out.

    Attributes:
        plain: The real names and the aliases as the plugin spells them. Its tools find each other
            by these, so they share this set, to which a registry hook may add.
        real: The real names, plain and prefixed, in order.
    """

    def __init__(self, plugin: str, prefix: str) -> None:
        self._plugin = plugin
        self.prefix = prefix
        self.plain: set[str] = set()
        self.real: dict[str, None] = {}

    def add(self, name: str, aliases: Iterable[str]) -> None:
        """Add the plain names of one tool."""
        self.plain.update([name, *aliases])
        self.real.update(dict.fromkeys(self._spellings([name])))

    def add_tools(self, tools: Iterable[Tool]) -> None:
        """Add tools that have no prefix yet."""
        for tool in tools:
            self.add(tool.name, aliases_of(tool))

    def all_spellings(self) -> list[str]:
        return self._spellings(self.plain)

    def is_admitted(self, lists: AllowDenyLists, name: str, aliases: Iterable[str]) -> bool:
        """Return whether the lists admit the tool that has these plain names.

        A deny pattern applies through any alias, so that a rename cannot escape it. An allow
        pattern does not apply through an alias that is the real name of another tool.
        """
        names, former_names = self._spellings([name]), self._spellings(aliases)
        unambiguous = [alias for alias in former_names if alias not in self.real]
        is_allowed = lists.allows(self._plugin, [*names, *unambiguous])
        return is_allowed and not lists.denies(self._plugin, [*names, *former_names])

    def _spellings(self, names: Iterable[str]) -> list[str]:
        return [spelling for name in names for spelling in (name, self.prefix + name)]


def admitted_names(
    tools: Iterable[Tool], lists: AllowDenyLists, plugin: str, prefix: str
) -> set[str]:
    """Of a plugin's tools that already have their prefix, name those that the lists admit."""
    names = ToolNames(plugin, prefix)
    plain = {}
    for tool in tools:
        name, *aliases = (each.removeprefix(prefix) for each in (tool.name, *aliases_of(tool)))
        plain[tool.name] = (name, aliases)
        names.add(name, aliases)
    return {
        full for full, (name, aliases) in plain.items() if names.is_admitted(lists, name, aliases)
    }
