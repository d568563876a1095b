"""What a publisher's command, such as `check`, can do with one installed plugin."""

import dataclasses
import json
import logging
from importlib.metadata import Distribution, EntryPoint
from pathlib import Path
from typing import Self

import click

from toolcrib._cli.options import config_from_flags
from toolcrib._config.config import Config
from toolcrib._errors import ToolcribError
from toolcrib._labels.alone import assemble_only, refuse_if_denied, with_requirements
from toolcrib._labels.isolation import describe_in_isolation
from toolcrib._labels.lookup import Found, find_installed, manifest_file
from toolcrib._plugins.manifest import (
    Manifest,
    ManifestError,
    NewerManifestError,
    read_manifest,
    write_manifest,
)
from toolcrib._plugins.records import Plugin
from toolcrib._plugins.versions import version_conflict
from toolcrib._registry import ToolRegistry, build_registry

_log = logging.getLogger("toolcrib")


class InstalledPlugin:
    """An installed plugin that a click command works on. Get one with `InstalledPlugin.find`."""

    def __init__(self, found: Found, config: Config) -> None:
        self._found = found
        self._config = config

    @classmethod
    def find(cls, name: str) -> Self:
        """Return a plugin without importing it, from within a click command.

        The command's `--config` and `--profile` apply, if it has them. The user has asked for the
        plugin by name, so the allow-list and the lock do not apply. Nor does `deny = ["*"]`, which
        says no more than `allow = []`.

        Args:
            name: A plugin, an instance of one, or a distribution that has no hooks.

        Raises:
            ToolcribError: It is not installed, or another entry of the deny list matches it.
        """
        config = config_from_flags(click.get_current_context().params)
        deny = [each.text for each in config.lists.deny if each.tool == "*" and each.text != "*"]
        config = dataclasses.replace(config, deny=deny, locked=False, prefixes={})
        found = find_installed(name, config)
        refuse_if_denied(found.name, config)
        return cls(found, config)

    @property
    def distribution(self) -> Distribution:
        """The distribution that it is installed from."""
        return self._found.distribution

    @property
    def entry_points(self) -> list[EntryPoint]:
        """Its entry point in `toolcrib.plugins`, or else those of its commands and models."""
        return self._found.entry_points

    @property
    def version_conflict(self) -> str | None:
        """A sentence that says so, if its distribution requires another version of toolcrib."""
        return version_conflict(Plugin(self._found.name, object, self._found.distribution))

    def assemble(self) -> ToolRegistry:
        """Import it and the plugins that it requires or extends, and return its own tools.

        Raises:
            NeedsSettingsError: The configuration lacks a required setting.
            ToolcribError: It fails to load in any other way.
        """
        if self._found.plugin is None:
            return ToolRegistry()
        plugins = with_requirements(self._found.plugin, self._config, with_hook_owners=True)
        registry = assemble_only(plugins, self._config).registry
        own_tools = [tool for tool in registry if tool.plugin == self._found.name]
        return build_registry(own_tools, inherit_from=[registry])

    def write_manifest(self) -> Path:
        """Write its manifest into its package, and return the file.

        Raises:
            ToolcribError: It cannot be described, or the file cannot be written.
        """
        if self.version_conflict:
            raise ToolcribError(
                f'The plugin "{self._found.name}" cannot be described: {self.version_conflict}'
            )
        file = manifest_file(self._found)
        if file is None:
            raise ToolcribError(f'The code of "{self._found.name}" is not in any folder.')
        try:
            read_manifest(file)
        except NewerManifestError:
            raise ToolcribError(f"A newer toolcrib wrote {file}. Upgrade.") from None
        except ManifestError:
            pass  # a damaged file is replaced
        manifest, problem = describe_in_isolation(self._found, self._config)
        if problem:
            _log.warning(
                "The manifest lists no tools, because placeholder settings did not work. %s\n"
                'Give those settings values that do: attrs.field(metadata={"examples": [VALUE]}).',
                problem,
            )
        write_manifest(file, manifest)
        return file

    def check_manifest(self) -> bool:
        """Return True if its manifest is current, and False if it has none.

        Raises:
            ToolcribError: The manifest is damaged or stale, or cannot be made for comparison.
        """
        file = manifest_file(self._found)
        try:
            stored = read_manifest(file) if file else None
        except ManifestError as error:
            raise ToolcribError(f"Its manifest cannot be read: {error}.") from None
        if stored is None:
            return False
        current = describe_in_isolation(self._found, self._config).manifest
        if parts := _differences(stored, current):
            raise ToolcribError(f"Its manifest is stale: {' and '.join(parts)} have changed.")
        return True


def _differences(old: Manifest, new: Manifest) -> list[str]:
    """Return the parts that differ. They are compared as JSON, since in Python 1 equals True."""
    pairs = {
        "the hooks": (old.hooks, new.hooks),
        "the settings": (old.settings, new.settings),
        "the tools": (
            (old.tools, old.tools_depend_on_settings),
            (new.tools, new.tools_depend_on_settings),
        ),
    }
    return [
        part
        for part, (before, after) in pairs.items()
        if json.dumps(before, sort_keys=True) != json.dumps(after, sort_keys=True)
    ]
