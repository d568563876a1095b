"""What a plugin can ask of the assembly that it is a part of."""

import logging
from collections.abc import Iterable
from pathlib import Path

from toolcrib._errors import NeedsSettingsError
from toolcrib._plugins.config import Config
from toolcrib._plugins.patterns import Lists, Pattern
from toolcrib._plugins.values import Reader
from toolcrib._redaction import redact
from toolcrib._registry import ToolRegistry
from toolcrib._tools.base import Tool


class PluginHost:
    """The hook argument `host`.

    Where tools come in groups, such as one a server, a group is known by the prefix that their
    names share.
    """

    def __init__(self, plugin: str, config: Config, lists: Lists, secrets: tuple[str, ...]) -> None:
        self._plugin, self._config, self._lists, self._secrets = plugin, config, lists, secrets
        self._problems: list[str] = []
        self._unwanted: list[str] = []
        self._missing: list[str] = []
        self._patterns: list[Pattern] = []  # for the assembly to check

    @property
    def folder(self) -> Path:
        """Where relative paths start: the configuration's folder, else the working one."""
        return self._config.folder

    def select(self, registry: ToolRegistry, patterns: Iterable[str]) -> ToolRegistry:
        """The tools that some `PLUGIN` or `PLUGIN:TOOL` patterns name.

        As in an allow-list, one that matches nothing installed is an error in the configuration.
        """
        lists = Lists(patterns, ())
        self._patterns += lists.allow

        def is_named(tool: Tool) -> bool:
            own = tool.name.removeprefix(self._config.prefixes.get(tool.plugin or "", ""))
            return lists.admits(tool.plugin or "", tool.name, own)

        return registry._lending(filter(is_named, registry))

    def expand(self, text: str) -> str:
        """Text with `${VAR}` filled in as in a setting. An unset one is a `NeedsSettingsError`."""
        reader = Reader({}, self._config.env)
        expanded: str = reader.from_file({"": text}, None)[""]
        if reader.unset:
            raise NeedsSettingsError(f"needs the variable {reader.unset[0]}, which is not set")
        return expanded

    def keep_secret(self, *texts: str) -> None:
        """Hide these wherever a secret setting is hidden: in errors, logs and the lock file."""
        self._secrets += texts

    def wants(self, prefix: str) -> bool:
        """Whether the allow and deny lists could let a tool of this group pass."""
        is_wanted = self._lists.may_admit(self._plugin, *self._spellings(prefix))
        self._unwanted += [] if is_wanted else [prefix]
        return is_wanted

    def report(self, problem: str, *, missing: str | None = None) -> None:
        """Warn of a fault that leaves the rest working. `toolcrib plugins` shows it too.

        `missing` is the prefix of the tools that it costs. To allow those is then no error.
        """
        self._missing += [] if missing is None else [missing]
        if (problem := redact(problem, self._secrets)) not in self._problems:
            self._problems.append(problem)
            logging.getLogger("toolcrib").warning("%s", problem)

    def _excuses(self, pattern: Pattern) -> bool:
        absent = *self._unwanted, *self._missing
        return any(pattern.may_cover(s) for prefix in absent for s in self._spellings(prefix))

    def _misses(self, tool: str) -> bool:
        return any(tool.startswith(self._spellings(prefix)[1]) for prefix in self._missing)

    def _spellings(self, prefix: str) -> tuple[str, str]:
        return prefix, self._config.prefixes.get(self._plugin, "") + prefix
