"""The frozen values that the stages of an assembly pass forward, in the order of the stages."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution, PackageMetadata
from pathlib import Path
from typing import Literal, NamedTuple

from toolcrib._config.patterns import AllowDenyLists
from toolcrib._errors import ConfigError
from toolcrib._plugins.host import HostNotes, PluginHost
from toolcrib._plugins.manager import PluginHooks
from toolcrib._plugins.tool_names import ToolNames
from toolcrib._registry import ToolRegistry
from toolcrib._tools.base import Tool
from toolcrib._tools.definition import Provenance

State = Literal["loaded", "not allowed", "needs settings", "failed"]

# Maps (plugin name, tool name) to the reason that the lock withholds the tool.
Withheld = Mapping[tuple[str | None, str], str]


class Package(NamedTuple):
    """The name and version of a plugin's distribution. Both are None for a script."""

    name: str | None
    version: str | None


@dataclass(frozen=True, eq=False)
class Plugin:
    """A plugin that could be loaded. Records are compared by identity, since names may repeat.

    Attributes:
        load: Imports the plugin, and returns the module or object that has its hooks.
        distribution: Where it is installed from. None for a script: a plugin that was given
            directly, with `--load` or to `testing.assemble`.
        use: For an instance, the name of the installed plugin that it loads. If that is not
            installed, `distribution` is None and `load` raises a `ConfigError`.
        note: For an instance, what to add to the description of each tool.
        file: For a script that was given with `--load`, its file.
        is_placeholder: It stands for a required plugin that is not installed, and `load` raises.
    """

    name: str
    load: Callable[[], object]
    distribution: Distribution | None = None
    use: str | None = None
    note: str = ""
    file: Path | None = None
    is_placeholder: bool = False

    @property
    def is_script(self) -> bool:
        return self.distribution is None and self.use is None and not self.is_placeholder

    @property
    def package(self) -> Package:
        metadata = self._metadata
        return Package(metadata["Name"], metadata["Version"]) if metadata else Package(None, None)

    @property
    def package_requirements(self) -> list[str]:
        """What its distribution declares that it needs, such as `toolcrib>=0.1`."""
        return self._metadata.get_all("Requires-Dist", []) if self._metadata else []

    @functools.cached_property
    def _metadata(self) -> PackageMetadata | None:
        """Read on demand, because parsing every installed plugin's metadata is slow."""
        return self.distribution.metadata if self.distribution else None


class Imported(NamedTuple):
    """A plugin whose hooks are registered. `warnings` are reported once it has a host."""

    plugin: Plugin
    hooks: PluginHooks
    warnings: tuple[str, ...]


class Configured(NamedTuple):
    """A plugin with the arguments for its hooks.

    Attributes:
        notes: What it has told its `host`.
        tool_note: An instance's `note`, with its variables filled in.
    """

    plugin: Plugin
    hooks: PluginHooks
    settings: object
    host: PluginHost
    notes: HostNotes
    tool_note: str


class Collected(NamedTuple):
    """A plugin with everything that it provides.

    Attributes:
        provenance: The record that each of its tools carries.
        provided: For each priority, a registry with the tools that pass the allow and deny lists,
            under their prefixed names. It also holds the middleware, the listeners and whatever
            has to be closed.
        names: Those of all its tools, whether they pass or not. Its registry hook adds to them.
        lists: The allow and deny lists, as they apply to its tools.
        consulted: The plugins whose implementations of added hooks it had called by then.
    """

    plugin: Plugin
    hooks: PluginHooks
    settings: object
    host: PluginHost
    notes: HostNotes
    tool_note: str
    provenance: Provenance
    provided: Mapping[int, ToolRegistry]
    names: ToolNames
    lists: AllowDenyLists
    consulted: frozenset[object]


class Status(NamedTuple):
    """What became of one plugin, as `toolcrib plugins` shows it.

    Attributes:
        detail: Why it is left out, or the problems that it has reported.
        tool_count: How many tools of the final registry it provides.
        missing_prefixes: The groups of its tools whose source is not working.
        config_error: The mistake in its configuration, if that was recorded instead of raised.
        hooks: The names of the hooks that it implements, if it is loaded.
        shadowed: The names of its tools that were dropped because another plugin had the name.
        seconds: The time that importing it and calling its hooks took. None if it was not imported.
        global_hooks: If it is loaded, the hooks through which it affects other plugins' tools.
        fatal_error: Why nothing can start without it, if that was recorded instead of raised.
    """

    plugin: Plugin
    state: State
    detail: str = ""
    tool_count: int = 0
    missing_prefixes: tuple[str, ...] = ()
    config_error: ConfigError | None = None
    hooks: tuple[str, ...] = ()
    shadowed: tuple[str, ...] = ()
    seconds: float | None = None
    global_hooks: tuple[str, ...] = ()
    fatal_error: str = ""


class Combined(NamedTuple):
    """The tools of all plugins, after the registry hooks.

    Attributes:
        resources: A registry without tools, which holds all middleware, all listeners and whatever
            has to be closed.
        clashes: Each pair of tools with one name: the one that was kept, and the other.
    """

    plugins: tuple[Collected, ...]
    tools: tuple[Tool, ...]
    resources: ToolRegistry
    clashes: tuple[tuple[Tool, Tool], ...]


class Assembly(NamedTuple):
    """The result: the registry, and the status of every plugin, loaded or not."""

    registry: ToolRegistry
    statuses: tuple[Status, ...]
