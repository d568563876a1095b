"""Finding one plugin by name, and its manifest, without running any of its code."""

import importlib.metadata
import re
from importlib.metadata import Distribution, EntryPoint
from pathlib import Path
from typing import NamedTuple

from toolcrib._config.config import Config
from toolcrib._errors import ToolcribError
from toolcrib._installation import install_command
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.locations import PLUGINS_GROUP, locate_manifest, module_of
from toolcrib._plugins.records import Plugin
from toolcrib._plugins.sources import installed_plugins
from toolcrib._text import close_names, shorten, suggest, visible

COMMANDS_GROUP = "toolcrib.commands"
MODELS_GROUP = "toolcrib.models"

_DISTRIBUTION_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


class Found(NamedTuple):
    """An installed plugin, an instance of one, or a distribution that has no hooks.

    Attributes:
        name: Its name in the configuration.
        plugin: None if the distribution has only commands or models, or no entry point at all.
    """

    name: str
    distribution: Distribution
    plugin: Plugin | None

    @property
    def installed_name(self) -> str:
        """For an instance, the name of the plugin that it uses. Otherwise its own name."""
        return (self.plugin.use if self.plugin else None) or self.name

    @property
    def entry_points(self) -> list[EntryPoint]:
        """The plugin's own entry point. If it has no hooks, those of its commands and models."""
        entries = self.distribution.entry_points
        if self.plugin:
            return list(entries.select(group=PLUGINS_GROUP, name=self.installed_name))
        return [entry for entry in entries if entry.group in (COMMANDS_GROUP, MODELS_GROUP)]

    def names_in(self, group: str) -> list[str]:
        """Return the names of the distribution's entry points in one group."""
        return sorted(self.distribution.entry_points.select(group=group).names)


def find_installed(name: str, config: Config) -> Found:
    """Return the plugin or instance of this name, or else the distribution toolcrib-NAME or NAME.

    Raises:
        ToolcribError: There is none, or an instance uses a plugin that is not installed.
    """
    _, plugins = with_instances(config, installed_plugins())
    for plugin in plugins:
        if plugin.name == name:
            if plugin.distribution is None:
                plugin.load()  # there is no code to run: it raises, and says what is missing
            else:
                return Found(name, plugin.distribution, plugin)

    if distribution := _distribution_named(name):
        own_names = sorted(distribution.entry_points.select(group=PLUGINS_GROUP).names)
        for plugin in plugins:
            if plugin.name in own_names and plugin.package.name == distribution.name:
                return Found(plugin.name, distribution, plugin)
        return Found(re.sub("^toolcrib[-_]", "", name), distribution, None)

    names = [plugin.name for plugin in plugins]
    message = f'No plugin "{visible(shorten(name))}" is installed. '
    message += suggest(name, names, "installed plugins")
    if _DISTRIBUTION_NAME.fullmatch(name) and not close_names(name, names):
        message += f" To install it:\n\n    {install_command(name)}"
    raise ToolcribError(message)


def _distribution_named(name: str) -> Distribution | None:
    if not _DISTRIBUTION_NAME.fullmatch(name):
        return None
    for candidate in (f"toolcrib-{name}", name):
        for distribution in importlib.metadata.distributions(name=candidate):
            if _is_for_toolcrib(distribution):
                return distribution
    return None


def _is_for_toolcrib(distribution: Distribution) -> bool:
    """Return False for an unrelated library, which may have the name of a missing plugin."""
    names = [distribution.name, *distribution.entry_points.groups, *(distribution.requires or ())]
    return any("toolcrib" in name.lower() for name in names)


def manifest_file(found: Found) -> Path | None:
    """Return where the plugin's manifest belongs, or None if its code is in no folder."""
    return locate_manifest(found.installed_name, _main_module(found), found.distribution)


def _main_module(found: Found) -> str:
    modules = [module_of(entry) for entry in found.entry_points]
    if found.plugin:
        return modules[0]
    if modules:
        return min(modules).partition(".")[0]
    return re.sub(r"[-.]", "_", found.distribution.name).lower()
