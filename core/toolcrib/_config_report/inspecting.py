"""Importing and configuring the allowed plugins, to learn their settings and their problems."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._config.config import (
    Config,
    ConfigFile,
    build_config,
)
from toolcrib._config.settings import former_keys, load_settings, settings_shape
from toolcrib._config.values import ValueReader
from toolcrib._config_report.masking import marked_keys, marked_texts
from toolcrib._errors import ConfigError
from toolcrib._plugins import name_checks
from toolcrib._plugins.assembly import import_plugins
from toolcrib._plugins.failures import FailurePolicy, is_requested
from toolcrib._plugins.instances import expanded_note, with_instances
from toolcrib._plugins.lock import read_lock
from toolcrib._plugins.progress import Progress
from toolcrib._plugins.records import Imported, Plugin, Status
from toolcrib._plugins.required import with_required
from toolcrib._plugins.script import script_plugin
from toolcrib._plugins.sources import installed_plugins
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.shape import Shape


class Problem(NamedTuple):
    """Something wrong with the configuration. If it is fatal, nothing would start."""

    message: str
    is_fatal: bool


class DeclaredSettings(NamedTuple):
    """What an imported plugin says about its settings.

    Attributes:
        former_keys: The current key for each former name of a setting.
        settings: The instance, or None if it cannot be built.
    """

    schema: Schema
    marked_keys: set[str]
    former_keys: Mapping[str, str]
    settings: Any = None
    secrets: Sequence[str] = ()


class InspectedPlugins(NamedTuple):
    """What is known about the plugins. `config` is None if the top-level keys are faulty."""

    config: Config | None
    available: Sequence[Plugin]
    declared: Mapping[str, DeclaredSettings]
    statuses: Sequence[Status]
    problems: Sequence[Problem]


def inspect_plugins(
    written: ConfigFile, env: Mapping[str, str], flags: Mapping[str, Any], scripts: Sequence[Path]
) -> InspectedPlugins:
    """Import the plugins that an assembly would, and build their settings."""
    config = None
    available = [*map(script_plugin, scripts), *installed_plugins()]
    try:
        config = build_config(written, env).with_flags(flags, scripts)
        config, available = with_instances(config, available)
        available = with_required(config, available)
        lock = read_lock(config.lock_file) if config.locked else None
    except ConfigError as error:  # it is not known which plugins may be imported, so none is
        return InspectedPlugins(config, available, {}, [], [Problem(str(error), is_fatal=True)])

    problems = []
    try:
        name_checks.check_plugin_names(config, available)
    except ConfigError as error:
        problems.append(Problem(str(error), is_fatal=True))

    policy = FailurePolicy(config, "record")
    imported, not_imported = import_plugins(available, lock, policy)
    progress = Progress(available, policy)
    for status in not_imported:
        progress.leave_out(status)
    progress.enforce_requirements(imported)  # a plugin fails if one that it needs lacks settings
    declared = _configure(imported, config, progress)
    statuses = list(progress.left_out.values())
    problems += [problem for status in statuses for problem in _problems_of(status, config)]
    return InspectedPlugins(config, available, declared, statuses, problems)


def _configure(
    imported: Sequence[Imported], config: Config, progress: Progress
) -> dict[str, DeclaredSettings]:
    """Build each plugin's settings. If that fails, keep what its settings class declares."""
    declared: dict[str, DeclaredSettings] = {}

    def configure_one(each: Imported) -> Imported:
        name = each.plugin.name
        cls = next(iter(each.hooks.call("toolcrib_settings")), None)
        declared[name] = _declare(name, cls, config)
        loaded = load_settings(name, cls, config.plugins.get(name, {}), config.env, config.file)
        secrets = [*declared[name].secrets, *loaded.secrets]
        declared[name] = declared[name]._replace(settings=loaded.value, secrets=secrets)
        expanded_note(each.plugin, config)  # it raises if a reference is missing
        return each

    progress.run(configure_one, imported)
    return declared


def _declare(plugin: str, cls: Any, config: Config) -> DeclaredSettings:
    """Collect the secrets from the unchecked values, since the settings may turn out faulty."""
    shape = Shape(closed_object({}, [])) if cls is None else settings_shape(cls)
    former = former_keys(shape)
    # A former name is shown as it is written, and masked like the setting that it stands for.
    properties = shape.schema.get("properties", {})
    old_properties = {name: properties[key] for name, key in former.items()}
    schema = shape.schema | {"properties": properties | old_properties}
    keys = marked_keys(cls)
    keys |= {name for name, key in former.items() if key in keys}
    reader = ValueReader(schema, config.env, config.folder)
    overrides = reader.read_environment(f"toolcrib_{plugin}")
    table = config.plugins.get(plugin, {})
    remaining = {key: value for key, value in table.items() if overrides.get(key, "") == ""}
    texts = marked_texts([reader.read_table(remaining), overrides], keys)
    return DeclaredSettings(schema, keys, former, secrets=[*texts, *reader.secrets])


def _problems_of(status: Status, config: Config) -> Iterator[Problem]:
    """Judge a plugin's failure as `FailurePolicy` does when tools are loaded."""
    name = status.plugin.name
    requested = is_requested(status.plugin, config)
    if status.config_error is not None:
        yield Problem(status.detail, is_fatal=True)
    elif status.fatal_error:
        yield Problem(status.fatal_error, is_fatal=True)
    elif status.state == "failed":
        yield Problem(f'The plugin "{name}" failed to load: {status.detail}', is_fatal=requested)
    elif status.state == "needs settings" and (requested or name in config.plugins):
        yield Problem(f'The plugin "{name}" is left out: it {status.detail}.', is_fatal=False)
