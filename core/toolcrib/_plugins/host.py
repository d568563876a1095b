"""What a plugin can ask of the assembly that is loading it."""

import collections
import logging
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolcrib._config.config import Config
from toolcrib._config.patterns import AllowDenyLists, Pattern
from toolcrib._config.values import ValueReader
from toolcrib._errors import ConfigError, NeedsSettingsError, ToolcribError
from toolcrib._plugins.tool_names import admitted_names
from toolcrib._redaction import redact
from toolcrib._registry import ToolRegistry, build_registry, listeners_of, middleware_of
from toolcrib._tools.base import Tool

_log = logging.getLogger("toolcrib")


@dataclass(frozen=True)
class HostNotes:
    """What one plugin has told its host. The host appends to the lists; the assembly reads them.

    Attributes:
        secrets: The secret settings, and the texts passed to `keep_secret`.
        problems: The messages passed to `report`.
        selections: The patterns passed to `select`, to be checked for spelling mistakes.
        skipped_prefixes: The groups for which `wants` returned False.
        missing_prefixes: The groups that were reported missing, including the plugin's prefix.
        absent_prefixes: Skipped and missing groups. A pattern may name them without an error.
        consulted: The plugins whose implementations it has called through `hook`.
    """

    secrets: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    selections: list[Pattern] = field(default_factory=list)
    skipped_prefixes: list[str] = field(default_factory=list)
    missing_prefixes: list[str] = field(default_factory=list)
    absent_prefixes: list[str] = field(default_factory=list)
    consulted: set[object] = field(default_factory=set)


class HookRelay:
    """`host.hook`, which has each hook that the plugin adds as an attribute."""

    def __init__(self, find: Callable[[str], Callable[..., Any]]) -> None:
        self._find = find

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._find(name)


class PluginHost:
    """The `host` argument of a plugin's hooks. Each plugin gets its own.

    A plugin may get its tools in groups, such as one group from each server. A group is identified
    by the prefix that the names of its tools share.
    """

    def __init__(
        self,
        plugin: str,
        config: Config,
        notes: HostNotes,
        hook: HookRelay,
        *,
        is_script: bool,
        all_notes: Sequence[HostNotes],
    ) -> None:
        self._plugin = plugin
        self._config = config
        self._notes = notes
        self._all_notes = (
            all_notes  # of every plugin, this one too; it grows as they are configured
        )
        self._hook = hook
        self._is_script = is_script

    @property
    def name(self) -> str:
        """The name under which the plugin is loaded. For an instance, that is the instance's."""
        return self._plugin

    @property
    def hook(self) -> HookRelay:
        """Calls the hooks that this plugin adds with `toolcrib_addhooks`: `host.hook.NAME(...)`.

        A call returns a list of the results that are not None, in the order of the plugins, or only
        the first if the hook has `firstresult=True`. Only loaded plugins take part. If one raises
        anything but a `ToolError`, the call raises a `ToolcribError` that names that plugin.
        """
        return self._hook

    @property
    def folder(self) -> Path:
        """Where relative paths start: the configuration file's folder, or the working folder."""
        return self._config.folder

    @property
    def protected_paths(self) -> set[Path]:
        """The absolute paths that configure toolcrib, which no tool may write or create.

        Those are the configuration file and its lock, the user's toolcrib folder, and each file
        that a `${file:PATH}` names. All plugins share the one set. Add any file from which your
        plugin takes commands or rules, and read the set when it is needed, since it can grow.
        """
        return self._config.protected_paths

    def command_line(self, *words: str) -> str:
        """Return a `toolcrib` command for the user to run, with this configuration and profile."""
        return shlex.join(["toolcrib", *words, *self._config.selecting_flags])

    def select(self, registry: ToolRegistry, patterns: Iterable[str]) -> ToolRegistry:
        """Return the tools that match any of the patterns.

        As in an allow-list, a pattern that matches nothing installed is an error in the
        configuration. It is raised after the plugin's registry hook returns.

        Args:
            registry: The tools to choose from. The result has its middleware and listeners.
            patterns: `PLUGIN` or `PLUGIN:TOOL`, with globs, usually taken from a setting.
                TOOL may be an alias.
        """
        lists = AllowDenyLists.parse(patterns, deny=())
        self._notes.selections.extend(lists.allow)

        by_plugin: dict[str, list[Tool]] = collections.defaultdict(list)
        for tool in registry:
            by_plugin[tool.plugin or ""].append(tool)
        selected = set()
        for plugin, tools in by_plugin.items():
            selected |= admitted_names(tools, lists, plugin, self._config.prefixes.get(plugin, ""))

        return build_registry(
            (tool for tool in registry if tool.name in selected),
            middleware=middleware_of(registry),
            listeners=listeners_of(registry),
        )

    def expand(self, text: str) -> str:
        """Return the text with `${VAR}`, `${VAR:-default}` and `${file:PATH}` filled in.

        As in a setting, what a file holds is kept secret. Pass only text that the user has
        configured, since the text can name any variable and any file.

        Raises:
            NeedsSettingsError: A variable is not set or a file cannot be read, with no default.
        """
        reader = ValueReader({}, self._config.env, self.folder)
        expanded = reader.expand_variables(text)
        self.keep_secret(*reader.secrets)
        self.protected_paths.update(map(Path, reader.files))
        if reader.missing:
            raise NeedsSettingsError(f"needs {reader.missing[0]}")
        return expanded

    def settings_error(self, problem: str) -> ToolcribError:
        """Return an exception to raise for a wrong setting that only a hook can detect.

        Like a setting of the wrong type, it stops the start-up, and says where the settings are.

        Args:
            problem: The key and what is wrong with it, as in `region: expected "eu" or "us"`.
        """
        file, name = self._config.file, self._plugin
        place = f"{file}, [plugins.{name}]" if file else f'The settings of the plugin "{name}"'
        return ConfigError(f"{place}: {redact(problem, self._notes.secrets)}")

    def keep_secret(self, *texts: str) -> None:
        """Hide these texts wherever a secret setting is hidden: in errors, logs and the lock."""
        self._notes.secrets.extend(texts)

    @property
    def secrets(self) -> tuple[str, ...]:
        """The secrets of all plugins so far, to pass to `toolcrib.redact`.

        Those are their secret settings, what they pass to `keep_secret`, and whatever the
        configuration reads from a `${file:PATH}`. Read it when it is needed, since it can grow.
        """
        of_plugins = (secret for notes in self._all_notes for secret in notes.secrets)
        return (*of_plugins, *self._config.secrets)

    def wants(self, prefix: str) -> bool:
        """Return whether the allow and deny lists could admit any tool of a group.

        If they could not, the plugin need not open the group's source.

        Args:
            prefix: What the names of the group's tools start with.
        """
        spellings = self._config.plain_and_prefixed(self._plugin, prefix)
        if self._is_script or self._config.lists.may_admit_group(self._plugin, *spellings):
            return True
        self._notes.skipped_prefixes.append(prefix)
        self._notes.absent_prefixes.extend(spellings)
        return False

    def report(self, problem: str, *, missing: str | None = None) -> None:
        """Warn of a problem that leaves the rest of the plugin working.

        Args:
            problem: A whole sentence. It is logged once, and shown by `toolcrib plugins`.
            missing: The prefix of the group that is unavailable as a result. Allow-list entries
                for its tools do not raise, and `toolcrib lock` keeps their entries.
        """
        if missing is not None:
            plain, prefixed = self._config.plain_and_prefixed(self._plugin, missing)
            self._notes.missing_prefixes.append(prefixed)
            self._notes.absent_prefixes.extend([plain, prefixed])
        problem = redact(problem, self._notes.secrets)
        if problem not in self._notes.problems:
            self._notes.problems.append(problem)
            _log.warning("%s", problem)
