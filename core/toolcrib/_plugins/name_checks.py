"""Checking that the names in a configuration match real plugins and tools.

A misspelt name in an allow-list is an error, since the user would silently lack a tool. One in a
deny list is a warning, since the list may be shared with machines that have more plugins.
"""

import logging
from collections.abc import Mapping, Sequence

from toolcrib._config.config import Config
from toolcrib._config.patterns import Pattern
from toolcrib._errors import ConfigError
from toolcrib._installation import catalog, install_command
from toolcrib._plugins.records import Collected, Plugin
from toolcrib._plugins.sources import command_providers
from toolcrib._redaction import redact
from toolcrib._text import close_names, suggest

_SYNTAX = "A pattern is PLUGIN or PLUGIN:TOOL."

_log = logging.getLogger("toolcrib")


def check_plugin_names(config: Config, available: Sequence[Plugin]) -> None:
    """Check the plugin names in the lists, the settings and the prefixes, before any import."""
    names = [plugin.name for plugin in available]
    for pattern in config.lists.allow:
        if pattern.text != "*" and not any(map(pattern.matches_plugin, names)):
            message = (
                f'"{pattern.text}" is allowed, but no such plugin is installed. '
                f"{suggest(pattern.plugin, names, 'installed plugins')} "
                f"{_SYNTAX}{_hint_for(pattern.plugin, names, config)}"
            )
            raise ConfigError(redact(message, config.secrets))
    # A table may be meant for another machine, so only a likely typing mistake is an error.
    for name in sorted({*config.plugins, *config.prefixes} - {*names}):
        if name in command_providers():
            continue
        message = f'{config.file or "The settings"}: no plugin "{name}" is installed.'
        if close := close_names(name, names):
            raise ConfigError(f'{message} Did you mean "{close[0]}"?')
        _log.warning("%s%s", message, _hint_for(name, names, config))
    for pattern in config.lists.deny:
        if pattern.names_one_plugin and pattern.plugin not in names:
            hint = suggest(pattern.plugin, names, "installed plugins")
            message = f'"{pattern.text}" is denied, but no such plugin is installed. {hint}'
            _log.warning("%s", redact(message, config.secrets))


def check_tool_names(
    config: Config, available: Sequence[Plugin], loaded: Sequence[Collected]
) -> None:
    """Check the tool names in the allow and deny lists, once all the tools are known."""
    by_plugin = {each.plugin: each for each in loaded}
    for pattern in config.lists.allow:
        if hint := _hint_if_unmatched(pattern, available, by_plugin):
            message = f'"{pattern.text}" is allowed, but matches no tool. {hint}'
            raise ConfigError(redact(message, config.secrets))
    for pattern in config.lists.deny:
        if pattern.names_one_plugin and (hint := _hint_if_unmatched(pattern, available, by_plugin)):
            message = f'"{pattern.text}" is denied, but matches no tool. {hint}'
            _log.warning("%s", redact(message, config.secrets))


def check_selections(
    selector: Collected, available: Sequence[Plugin], loaded: Mapping[Plugin, Collected]
) -> None:
    """Check the patterns that a plugin has passed to `host.select`."""
    for pattern in selector.notes.selections:
        names = [plugin.name for plugin in available]
        if any(map(pattern.matches_plugin, names)):
            hint = _hint_if_unmatched(pattern, available, loaded)
        else:
            hint = f"{suggest(pattern.plugin, names, 'installed plugins')} {_SYNTAX}"
        if hint:
            place = f"[plugins.{selector.plugin.name}]"
            message = f'"{pattern.text}" in {place} matches no tool. {hint}'
            raise ConfigError(redact(message, selector.notes.secrets))


def _hint_if_unmatched(
    pattern: Pattern, available: Sequence[Plugin], loaded: Mapping[Plugin, Collected]
) -> str | None:
    """Return close tool names if it is certain that the pattern matches no tool, else None."""
    if pattern.tool == "*":
        return None
    matching = [plugin for plugin in available if pattern.matches_plugin(plugin.name)]
    if not matching or any(plugin not in loaded for plugin in matching):
        return None  # the tool may belong to a plugin that did not load

    names: list[str] = []
    skipped_groups: list[str] = []
    for plugin in matching:
        notes = loaded[plugin].notes
        if any(map(pattern.may_match_group, notes.absent_prefixes)):
            return None  # the tool may belong to a group that was skipped, or is not working
        if any(map(pattern.matches_tool, loaded[plugin].names.all_spellings())):
            return None
        names += loaded[plugin].names.real
        skipped_groups += [f"{prefix}*" for prefix in notes.skipped_prefixes]
    return suggest(pattern.tool, dict.fromkeys(names + skipped_groups), "tools")


def _hint_for(name: str, installed: list[str], config: Config) -> str:
    """Return advice about a name that is no plugin's: it may be an instance without `use`."""
    table = config.plugins.get(name)
    if isinstance(table, Mapping) and any(value in installed for value in table.values()):
        return ' If its table is meant as an instance, name the plugin in the key "use".'
    return _installation_hint(name, installed)


def _installation_hint(name: str, installed: list[str]) -> str:
    entry = catalog().get(name)
    if entry is not None and not entry.has_hooks:
        return f" toolcrib-{name} provides no tools, and need not be allowed."
    if entry is None and close_names(name, installed):
        return ""  # probably a typing mistake
    return f" To install it:\n\n    {install_command(name)}"
