"""What `toolcrib.toml` and the environment ask for."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._plugins.config_file import find_config, read_config
from toolcrib._plugins.values import Reader, config_error
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.shape import Shape
from toolcrib._schema.wording import InvalidValueError
from toolcrib._text import suggest


def _limit(kind: str) -> Schema:
    return {"anyOf": [{"type": kind, "exclusiveMinimum": 0}, {"const": False}]}


def _table_of(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


_TEXTS: Schema = {"type": "array", "items": {"type": "string"}}
_LIMITS = {
    "timeout": _limit("number"),
    "max_output": _limit("integer"),
    "max_concurrency": _limit("integer"),
}
_SWITCHES: Schema = {"repair": {"type": "boolean"}, "mask_errors": {"type": "boolean"}}
_SCALARS: Schema = {
    "allow": _TEXTS,
    "deny": _TEXTS,
    "read_only": {"type": "boolean"},
    "locked": {"type": "boolean"},
    **_LIMITS,
    **_SWITCHES,
}
_TABLES = {
    "plugins": _table_of({"type": "object"}),
    "prefixes": _table_of({"type": "string"}),
    "permissions": closed_object({"allow": _TEXTS, "deny": _TEXTS}, []),
}
_PROFILE = closed_object(_SCALARS | _TABLES, [])
_FILE = closed_object(_SCALARS | _TABLES | {"profiles": _table_of(_PROFILE)}, [])


class Config(NamedTuple):
    env: Mapping[str, str]
    file: Path | None = None
    allow: Iterable[str] | None = None
    deny: Iterable[str] = ()
    read_only: bool = False
    locked: bool = False
    plugins: Mapping[str, Any] = {}
    prefixes: Mapping[str, str] = {}
    permissions: Mapping[str, list[str]] = {}
    executor_options: Mapping[str, Any] = {}
    scripts: Sequence[Path] = ()

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()

    @property
    def lock_file(self) -> Path:
        return self.folder / "toolcrib.lock"


def load_config(path: Path | None, profile: str | None, env: Mapping[str, str]) -> Config:
    """The file, overridden by its chosen profile and then by the environment."""
    file = find_config(path, env)
    table = read_config(file) if file else {}
    _check(table, _FILE, str(file), before_expansion=True)
    profiles = table.pop("profiles", {})
    if profile := profile or env.get("TOOLCRIB_PROFILE"):
        if profile not in profiles:
            where = f"in {file}" if file else "(no configuration file was found)"
            hint = suggest(profile, profiles, "profiles")
            raise ConfigError(f'There is no profile "{profile}" {where}. {hint}')
        table = _overridden(table, profiles[profile])

    overrides = Reader(closed_object(_SCALARS, []), env).from_environment("toolcrib")
    for key, value in overrides.items():
        _check({key: value}, _PROFILE, f"TOOLCRIB_{key.upper()}")
    plugins = table.pop("plugins", {})  # expanded later, and only for the plugins that are allowed
    reader = Reader(_PROFILE, env)
    denied = overrides.pop("deny", [])  # adds to the file's list
    table = reader.from_file({k: v for k, v in table.items() if k not in overrides}, None)
    if reader.unset:
        raise ConfigError(f"{file} uses the variable {reader.unset[0]}, which is not set.")
    _check(table, _PROFILE, str(file))
    table |= overrides | {"deny": [*table.get("deny", ()), *denied]}

    options = {key: table.pop(key) for key in _SWITCHES.keys() & table}
    options |= {key: table.pop(key) or None for key in _LIMITS.keys() & table}
    if file and "permissions" in table:
        table["permissions"] = _rules(table["permissions"], file)
    return Config(env, file, plugins=plugins, executor_options=options, **table)


def _check(
    table: dict[str, Any], schema: Schema, place: str, *, before_expansion: bool = False
) -> None:
    try:
        if table:
            Shape(schema).check(table)
    except InvalidValueError as error:
        if faults := [f for f in error.faults if not (before_expansion and "${" in str(f.got))]:
            raise config_error(place, faults) from None


def _overridden(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key; any other value is replaced whole."""
    merged = base | changes
    for key in base.keys() & changes.keys():
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            merged[key] = _overridden(base[key], changes[key])
    return merged


def _rules(lists: dict[str, list[str]], file: Path) -> dict[str, list[str]]:
    from toolcrib._rules import resolve_rule

    try:
        return {
            kind: [resolve_rule(rule, file.parent, denies=kind == "deny") for rule in rules]
            for kind, rules in lists.items()
        }
    except ToolcribError as error:
        raise ConfigError(f"{file}, [permissions]: {error}") from None
