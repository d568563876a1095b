"""Finding the installed plugins from their metadata, without importing any."""

import importlib.metadata

from toolcrib._plugins.records import Plugin


def installed_plugins() -> list[Plugin]:
    """Return every installed plugin, sorted by name."""
    entries = importlib.metadata.entry_points(group="toolcrib.plugins")
    in_order = sorted(entries, key=lambda entry: (entry.name, entry.value))
    return [Plugin(entry.name, entry.load, entry.dist) for entry in in_order]


def command_providers() -> set[str]:
    """Return NAME for each distribution toolcrib-NAME that has a command.

    Such a distribution may have settings in `[plugins.NAME]` even if it has no hooks.
    """
    entries = importlib.metadata.entry_points(group="toolcrib.commands")
    return {entry.dist.name.removeprefix("toolcrib-") for entry in entries if entry.dist}
