"""The effective configuration, as `toolcrib config` shows it.

It goes through the stages of an assembly only as far as "configure", so no tool is built and no
server is started. A mistake does not stop it, and is listed with the values instead.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._config.config import (
    ADDITIVE_KEYS,
    PROFILE_SCHEMA,
    ConfigFile,
    read_overrides,
)
from toolcrib._config.values import ValueReader, plugin_variable, variable_name
from toolcrib._config_report.inspecting import (
    DeclaredSettings,
    InspectedPlugins,
    Problem,
    inspect_plugins,
)
from toolcrib._config_report.masking import MASK, Masker, schema_of_key
from toolcrib._config_report.origins import DEFAULT, Entry, Source, Tracer, places_in_file
from toolcrib._plugins.sources import command_providers
from toolcrib._redaction import redact
from toolcrib._schema import expand
from toolcrib._schema.encoding import encode_exactly
from toolcrib._text import close_names

_DEFAULTS = {"allow": ["*"], "deny": [], "require": [], "read_only": False, "locked": False}
_PLAIN_KEYS = [
    key for key, schema in PROFILE_SCHEMA["properties"].items() if schema.get("type") != "object"
]


class EffectiveConfig(NamedTuple):
    """All that `toolcrib config` shows.

    Attributes:
        not_imported: The reason for each plugin whose settings are all masked, because it was not
            imported and so has not said which are secret.
    """

    entries: Sequence[Entry]
    not_imported: Mapping[str, str]
    problems: Sequence[Problem]


def effective_config(
    written: ConfigFile, env: Mapping[str, str], flags: Mapping[str, Any], scripts: Sequence[Path]
) -> EffectiveConfig:
    """Return each value of the configuration with its sources, and what is wrong with it.

    Args:
        flags: The value of each top-level key that a flag sets.
    """
    plugins = inspect_plugins(written, env, flags, scripts)
    secrets = [secret for each in plugins.declared.values() for secret in each.secrets]
    table = written.with_profile_applied()
    tables = table.pop("plugins") if isinstance(table.get("plugins"), dict) else {}
    names = sorted({*tables, *(each.name for each in plugins.available), *command_providers()})
    variables = _variables_by_plugin(names, env)

    entries = list(_top_level_entries(table, flags, Tracer(written, env, Masker(PROFILE_SCHEMA))))
    entries += _default_prefixes(plugins, entries)
    problems = list(plugins.problems)
    not_imported = {}
    for name in names:
        given = tables.get(name, {})
        declared = plugins.declared.get(name)
        if any(each.name == name and each.use for each in plugins.available):
            tracer = Tracer(written, env, Masker({}, known_secrets=secrets))
            entries += _instance_entries(name, given, tracer, is_imported=declared is not None)
            given = {key: value for key, value in given.items() if key not in ("use", "note")}
        if declared is not None:
            tracer = Tracer(written, env, Masker(declared.schema, declared.marked_keys, secrets))
            entries += _setting_entries(name, given, declared, tracer)
            problems += _unknown_variables(name, variables[name], plugins.declared)
        elif masked := list(_masked_entries(name, given, variables[name], written)):
            entries += masked
            not_imported[name] = _why_not_imported(name, plugins)

    secrets += plugins.config.secrets if plugins.config else ()
    problems = [each._replace(message=redact(each.message, secrets)) for each in problems]
    return EffectiveConfig(entries, not_imported, problems)


def _why_not_imported(name: str, plugins: InspectedPlugins) -> str:
    if not plugins.statuses and not plugins.declared and plugins.problems:
        return "no plugin is imported while the configuration has an error"
    for status in plugins.statuses:
        if status.plugin.name == name and not status.plugin.is_placeholder:
            is_refused = status.state == "not allowed"
            return (status.detail or "it is not allowed") if is_refused else "it failed to load"
    return "it has only commands" if name in command_providers() else "it is not installed"


def _top_level_entries(
    table: dict[str, Any], flags: Mapping[str, Any], tracer: Tracer
) -> Iterator[Entry]:
    overrides = read_overrides(tracer.env)
    defaults = _DEFAULTS | _executor_defaults()
    for key in _PLAIN_KEYS:
        schema = PROFILE_SCHEMA["properties"][key]
        layers = list(tracer.from_file((key,), table[key], schema)) if key in table else []
        if key in overrides:
            source = Source("variable", variable_name("toolcrib", key))
            layers.append(tracer.from_elsewhere((key,), overrides[key], schema, source))
        if key in flags:
            source = Source("flag", "--" + key.replace("_", "-"))
            layers.append(tracer.from_elsewhere((key,), flags[key], schema, source))
        if not layers:
            yield Entry((key,), defaults[key], (DEFAULT,))
        else:
            yield _added_up(layers) if key in ADDITIVE_KEYS else layers[-1]

    for key, value in table.items():
        if key not in _PLAIN_KEYS:
            yield from tracer.from_file((key,), value, schema_of_key(key, PROFILE_SCHEMA))


def _executor_defaults() -> dict[str, Any]:
    from toolcrib._executor.executor import Executor  # it imports asyncio

    parameters = inspect.signature(Executor).parameters
    return {key: parameters[key].default for key in _PLAIN_KEYS if key in parameters}


def _added_up(layers: Sequence[Entry]) -> Entry:
    """Join the lists of several entries. A list that is masked whole counts as one item."""
    lists = [each.value if isinstance(each.value, list) else [each.value] for each in layers]
    return Entry(
        layers[0].key,
        [item for items in lists for item in items],
        tuple(source for each in layers for source in each.sources),
        tuple(phrase for each in layers for phrase in each.missing),
    )


def _default_prefixes(plugins: InspectedPlugins, entries: Sequence[Entry]) -> list[Entry]:
    """Return an entry for each instance whose prefix the file does not set."""
    prefixes = plugins.config.prefixes if plugins.config else {}
    listed = {entry.key for entry in entries}
    return [
        Entry(("prefixes", name), prefix, (DEFAULT,))
        for name, prefix in prefixes.items()
        if ("prefixes", name) not in listed
    ]


def _instance_entries(
    name: str, table: dict[str, Any], tracer: Tracer, *, is_imported: bool
) -> Iterator[Entry]:
    """Yield `use` and `note`. A note is expanded only for an instance that may be loaded."""
    for key in ("use", "note"):
        path = ("plugins", name, key)
        if key == "note" and key in table and is_imported:
            yield from tracer.from_file(path, table[key], True)
        elif key in table:
            shown = tracer.masker.mask(key, table[key], True)
            yield Entry(path, shown, tuple(places_in_file(tracer.written, path)))


def _setting_entries(
    plugin: str, given: dict[str, Any], declared: DeclaredSettings, tracer: Tracer
) -> Iterator[Entry]:
    prefix = f"toolcrib_{plugin}"
    overrides = ValueReader(declared.schema, tracer.env).read_environment(prefix)
    in_use = {*given, *(key for key, value in overrides.items() if value != "")}
    superseded = {key for name, key in declared.former_keys.items() if name in in_use}
    for key in {**declared.schema.get("properties", {}), **given}:
        path = ("plugins", plugin, key)
        schema = schema_of_key(key, declared.schema)
        if overrides.get(key, "") != "":  # an empty variable counts as unset
            source = Source("variable", variable_name(prefix, key))
            yield tracer.from_elsewhere(path, overrides[key], schema, source)
        elif key in given:
            yield from tracer.from_file(path, given[key], schema)
        elif key in superseded or key in declared.former_keys:
            continue  # the setting is listed under another of its names
        elif key in declared.schema.get("required", ()):
            phrase = f"a value, in the file or as {variable_name(prefix, key)}"
            yield Entry(path, None, (), missing=(phrase,))
        else:
            yield tracer.from_elsewhere(path, _default_of(key, declared), schema, DEFAULT)


def _default_of(key: str, declared: DeclaredSettings) -> Any:
    """Return a setting's default. One that a factory makes is known only from the instance."""
    field = expand(declared.schema["properties"][key], declared.schema)
    if "default" in field:
        return field["default"]
    try:
        return encode_exactly(getattr(declared.settings, key, None))
    except ValueError:
        return MASK  # it has no JSON form


def _masked_entries(
    plugin: str, given: Any, variables: Sequence[str], written: ConfigFile
) -> Iterator[Entry]:
    """Yield the keys of a plugin that was not imported. Nothing is expanded, and no file read."""
    if not isinstance(given, dict):
        yield Entry(("plugins", plugin), MASK, tuple(places_in_file(written, ("plugins", plugin))))
        return
    prefix = f"toolcrib_{plugin}"
    keys = {variable_name(prefix, key): key for key in given}
    for key in given:
        path = ("plugins", plugin, key)
        if variable_name(prefix, key) not in variables:
            yield Entry(path, MASK, tuple(places_in_file(written, path)))
            yield from _profile_entries(path, given[key], written)
    for variable in variables:
        key = keys.get(variable) or variable.removeprefix(variable_name(prefix, "")).lower()
        yield Entry(("plugins", plugin, key), MASK, (Source("variable", variable),))


def _profile_entries(path: tuple[str, ...], setting: Any, written: ConfigFile) -> Iterator[Entry]:
    """Yield the `profile` of each table in a masked setting, such as a server's clients.

    Only the name of one of the file's profiles is shown, so it cannot be a misplaced secret.
    """
    profiles = written.table.get("profiles")
    if not isinstance(setting, dict) or not isinstance(profiles, dict):
        return
    for name, table in setting.items():
        profile = table.get("profile") if isinstance(table, dict) else None
        if isinstance(profile, str) and profile in profiles:
            key = (*path, name, "profile")
            yield Entry(key, profile, tuple(places_in_file(written, key)))


def _variables_by_plugin(names: Sequence[str], env: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the variables `TOOLCRIB_NAME_*` that are set. Each goes to the longest such name."""
    prefixes = {name: plugin_variable(name) for name in names}
    top_level = {variable_name("toolcrib", key) for key in _PLAIN_KEYS}
    variables: dict[str, list[str]] = {name: [] for name in names}
    for variable in sorted(env.keys() - top_level):
        owners = [name for name in names if variable.startswith(prefixes[name])]
        if owners and env[variable]:
            variables[max(owners, key=len)].append(variable)
    return variables


def _unknown_variables(
    plugin: str, variables: Sequence[str], declared: Mapping[str, DeclaredSettings]
) -> Iterator[Problem]:
    """Report the variables that are named like a plugin's settings, but set nothing."""
    prefix = plugin_variable(plugin)
    known = [
        plugin_variable(name, key)
        for name, each in declared.items()
        for key in each.schema.get("properties", ())
    ]
    for variable in variables:
        if variable not in known:
            message = f'{variable} is set, but is no setting of the plugin "{plugin}".'
            own = [name for name in known if name.startswith(prefix)]
            if close := close_names(variable, own):
                message += f" Did you mean {close[0]}?"
            yield Problem(message, is_fatal=False)
