"""The configuration: `toolcrib.toml`, with a profile and the environment applied."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._plugins.config_file import find_config, read_config
from toolcrib._plugins.patterns import AllowDenyLists
from toolcrib._plugins.values import ValueReader, config_error
from toolcrib._rules import resolve_rule
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.shape import Shape
from toolcrib._schema.wording import InvalidValueError
from toolcrib._text import suggest


def _limit(kind: str) -> Schema:
    return {"anyOf": [{"type": kind, "exclusiveMinimum": 0}, {"const": False}]}


def _table_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


_STRINGS: Schema = {"type": "array", "items": {"type": "string"}}
_EXECUTOR_LIMITS = {
    "timeout": _limit("number"),
    "max_output": _limit("integer"),
    "max_concurrency": _limit("integer"),
}
_EXECUTOR_FLAGS: Schema = {"repair": {"type": "boolean"}, "mask_errors": {"type": "boolean"}}
# The keys that are not tables. An environment variable can set each of them.
_PLAIN_KEYS: Schema = {
    "allow": _STRINGS,
    "deny": _STRINGS,
    "read_only": {"type": "boolean"},
    "locked": {"type": "boolean"},
    **_EXECUTOR_LIMITS,
    **_EXECUTOR_FLAGS,
}
_TABLES = {
    "plugins": _table_of({"type": "object"}),
    "prefixes": _table_of({"type": "string"}),
    "permissions": closed_object({"allow": _STRINGS, "deny": _STRINGS}, []),
}
_PROFILE = closed_object(_PLAIN_KEYS | _TABLES, [])
_FILE = closed_object(_PLAIN_KEYS | _TABLES | {"profiles": _table_of(_PROFILE)}, [])


@dataclass(frozen=True)
class Config:
    """Everything that the user has asked for. Most fields are the file's keys of the same name.

    Attributes:
        env: The environment variables.
        file: The configuration file, if one was read.
        plugins: Each plugin's settings, with `${VAR}` not yet expanded.
        executor_options: Keyword arguments for `Executor`.
        scripts: The Python files to load as plugins.
    """

    env: Mapping[str, str] = field(repr=False)
    file: Path | None = None
    allow: Iterable[str] | None = None
    deny: Iterable[str] = ()
    read_only: bool = False
    locked: bool = False
    plugins: Mapping[str, Any] = field(default_factory=dict, repr=False)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    permissions: Mapping[str, list[str]] = field(default_factory=dict)
    executor_options: Mapping[str, Any] = field(default_factory=dict)
    scripts: Sequence[Path] = ()

    @functools.cached_property
    def lists(self) -> AllowDenyLists:
        return AllowDenyLists.parse(self.allow, self.deny)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()

    @property
    def lock_file(self) -> Path:
        return self.folder / "toolcrib.lock"

    def plain_and_prefixed(self, plugin: str, *names: str) -> tuple[str, ...]:
        """Return each tool name as the plugin spells it, and then with the plugin's prefix."""
        prefix = self.prefixes.get(plugin, "")
        return tuple(spelling for name in names for spelling in (name, prefix + name))


def load_config(path: Path | None, profile: str | None, env: Mapping[str, str]) -> Config:
    """Find and read the file, then apply the profile, then the environment."""
    file = find_config(path, env)
    table = read_config(file) if file else {}
    _validate(table, _FILE, str(file), is_expanded=False)
    table = _apply_profile(table, profile or env.get("TOOLCRIB_PROFILE"), file)
    plugins = table.pop("plugins", {})  # expanded later, and only for the plugins that are allowed
    table = _apply_environment(table, env, file)

    options = {key: table.pop(key) for key in _EXECUTOR_FLAGS if key in table}
    # In the file `false` means no limit, which is None for the executor.
    options |= {key: table.pop(key) or None for key in _EXECUTOR_LIMITS if key in table}
    if file and "permissions" in table:
        table["permissions"] = _resolve_rules(table["permissions"], file)
    return Config(env, file, plugins=plugins, executor_options=options, **table)


def _apply_profile(table: dict[str, Any], name: str | None, file: Path | None) -> dict[str, Any]:
    profiles = table.get("profiles", {})
    base = {key: value for key, value in table.items() if key != "profiles"}
    if not name:
        return base
    if name not in profiles:
        where = f"in {file}" if file else "(no configuration file was found)"
        hint = suggest(name, profiles, "profiles")
        raise ConfigError(f'There is no profile "{name}" {where}. {hint}')
    return _merge(base, profiles[name])


def _apply_environment(
    table: dict[str, Any], env: Mapping[str, str], file: Path | None
) -> dict[str, Any]:
    """Apply the variables `TOOLCRIB_KEY`, and expand `${VAR}` in the values that they leave."""
    overrides = ValueReader(closed_object(_PLAIN_KEYS, []), env).read_environment("toolcrib")
    for key, value in overrides.items():
        _validate({key: value}, _PROFILE, f"TOOLCRIB_{key.upper()}")
    also_denied = overrides.pop("deny", [])  # adds to the file's list, instead of replacing it

    reader = ValueReader(_PROFILE, env)
    remaining = {key: value for key, value in table.items() if key not in overrides}
    expanded = reader.read_table(remaining, folder=None)
    if reader.unset:
        raise ConfigError(f"{file} uses the variable {reader.unset[0]}, which is not set.")
    _validate(expanded, _PROFILE, str(file))
    return expanded | overrides | {"deny": [*expanded.get("deny", ()), *also_denied]}


def _validate(
    table: dict[str, Any], schema: Schema, place: str, *, is_expanded: bool = True
) -> None:
    """Raise a `ConfigError` for wrong keys and values. A `${VAR}` may yet become any type."""
    if not table:
        return  # without importing the validator
    try:
        Shape(schema).check(table)
    except InvalidValueError as error:
        faults = [fault for fault in error.faults if is_expanded or "${" not in str(fault.got)]
        if faults:
            raise config_error(place, faults) from None


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge tables key by key. Any other value is replaced whole."""
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _merge(base[key], changes[key])
    return merged


def _resolve_rules(lists: dict[str, list[str]], file: Path) -> dict[str, list[str]]:
    """Check the permission rules, and make their paths start at the file's folder."""
    try:
        return {
            kind: [resolve_rule(rule, file.parent, denies=kind == "deny") for rule in rules]
            for kind, rules in lists.items()
        }
    except ToolcribError as error:
        raise ConfigError(f"{file}, [permissions]: {error}") from None
