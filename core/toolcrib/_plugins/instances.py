"""Instances: one installed plugin, loaded again under other names.

    [plugins.docs]
    use = "files"

Each such table becomes a `Plugin` record of its own. The later stages treat it like any other
plugin, so its settings, variables, secrets and place in the lists all go by its own name.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from toolcrib._config.config import Config
from toolcrib._config.settings import former_keys, settings_shape
from toolcrib._config.values import ValueReader, plugin_variable
from toolcrib._errors import ConfigError, NeedsSettingsError
from toolcrib._installation import install_command
from toolcrib._plugins.records import Configured, Plugin
from toolcrib._plugins.sources import command_providers
from toolcrib._text import close_names, shorten, suggest, visible

_INSTANCE_KEYS = ("use", "note")
_VALID_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def with_instances(config: Config, installed: Sequence[Plugin]) -> tuple[Config, list[Plugin]]:
    """Add the instances that the configuration defines. No plugin is imported.

    Returns:
        The configuration without `use` and `note` in the instances' tables, and with their default
        prefixes. And the plugins together with the instances: scripts first, then by name.

    Raises:
        ConfigError: An instance is wrongly defined. If its plugin is merely not installed, the
            error waits until the instance is loaded, since it may be meant for another machine.
    """
    tables = _instance_tables(config, installed)
    if not tables:
        return config, list(installed)
    for name in tables:
        _check_name(name, [*(plugin.name for plugin in installed), *tables], config)
        _check_table(name, tables, config)

    instances = [_instance(name, table, installed, config) for name, table in tables.items()]
    settings = {
        name: {key: value for key, value in table.items() if key not in _INSTANCE_KEYS}
        for name, table in tables.items()
    }
    default_prefixes = {name: f"{name}_" for name in tables}
    config = dataclasses.replace(
        config,
        plugins={**config.plugins, **settings},
        prefixes={**default_prefixes, **config.prefixes},
    )
    plugins = sorted([*installed, *instances], key=lambda each: "" if each.is_script else each.name)
    return config, plugins


def check_variables(configured: Sequence[Configured], config: Config) -> None:
    """Raise if a variable that is set would configure both an instance and another plugin.

    The setting `token` of "tracker_api" has the same variable as `api_token` of "tracker".
    """
    if not any(each.plugin.use for each in configured):
        return
    readers: dict[str, Plugin] = {}
    for each in configured:
        prefix = plugin_variable(each.plugin.name)
        if each.settings is None or not any(name.startswith(prefix) for name in config.env):
            continue
        shape = settings_shape(type(each.settings))
        for key in [*shape.schema.get("properties", ()), *former_keys(shape)]:
            variable = plugin_variable(each.plugin.name, key)
            first = readers.setdefault(variable, each.plugin)
            is_shared = first is not each.plugin and (first.use or each.plugin.use)
            if is_shared and config.env.get(variable):
                raise ConfigError(
                    f'{variable} is read by both "{first.name}" and "{each.plugin.name}". '
                    "Give the instance another name."
                )


def expanded_note(plugin: Plugin, config: Config) -> tuple[str, list[str]]:
    """Return an instance's note with `${...}` filled in, and the texts that came from files."""
    reader = ValueReader({}, config.env, config.file.parent if config.file else None)
    note = reader.expand_variables(plugin.note)
    if reader.missing:
        raise NeedsSettingsError(f"needs {reader.missing[0]}")
    return note.strip(), reader.secrets


def _instance_tables(config: Config, installed: Sequence[Plugin]) -> dict[str, Mapping[str, Any]]:
    """Return the tables that define instances. In any other, `use` is an ordinary setting."""
    installed_names = {plugin.name for plugin in installed}
    tables = {}
    for name, table in config.plugins.items():
        if not isinstance(table, Mapping) or "use" not in table:
            continue
        if name in installed_names or name in command_providers():
            continue
        # Otherwise it may be a setting of a plugin that only another machine has.
        is_well_formed = _VALID_NAME.fullmatch(name) and all(
            isinstance(table.get(key, ""), str) for key in _INSTANCE_KEYS
        )
        if is_well_formed or config.lists.position(name) is not None:
            tables[name] = table
    return tables


def _check_name(name: str, all_names: Sequence[str], config: Config) -> None:
    if not _VALID_NAME.fullmatch(name):
        raise ConfigError(
            f"{_place(name, config)}: an instance's name becomes part of tool names and variables. "
            'Use up to 64 ASCII letters, digits, "_" and "-", and start with a letter or a digit.'
        )
    prefix = plugin_variable(name)
    for other in all_names:
        if other != name and plugin_variable(other) == prefix:
            raise ConfigError(
                f'{_place(name, config)}: "{name}" and "{other}" would both read the variables '
                f"{prefix}*. Give the instance another name."
            )


def _check_table(name: str, tables: Mapping[str, Mapping[str, Any]], config: Config) -> None:
    use, note = tables[name]["use"], tables[name].get("note", "")
    place = _place(name, config)
    if not isinstance(use, str) or not use:
        raise ConfigError(f'{place}: "use" must be the name of a plugin, as in use = "files".')
    if not isinstance(note, str):
        raise ConfigError(f'{place}: "note" must be a string.')
    if use != name and use in tables:
        raise ConfigError(
            f'{place}: "use" must name an installed plugin, but "{use}" is another instance.'
        )


def _instance(
    name: str, table: Mapping[str, Any], installed: Sequence[Plugin], config: Config
) -> Plugin:
    use, note = table["use"], table.get("note", "")
    candidates = [plugin for plugin in installed if plugin.name == use]
    if candidates:
        base = min(candidates, key=lambda plugin: plugin.is_script)  # an installed one, if any
        return dataclasses.replace(base, name=name, use=use, note=note)

    def report_missing() -> NoReturn:
        names = [plugin.name for plugin in installed]
        hint = suggest(use, names, "installed plugins")
        if _VALID_NAME.fullmatch(use) and not close_names(use, names):
            hint += f" To install it:\n\n    {install_command(use)}"
        raise ConfigError(
            f'{_place(name, config)}: "use" names the plugin "{visible(shorten(use))}", which is '
            f"not installed. {hint}"
        )

    return Plugin(name, report_missing, use=use, note=note)


def _place(name: str, config: Config) -> str:
    name = visible(shorten(name))
    return f"{config.file}, [plugins.{name}]" if config.file else f'The instance "{name}"'
