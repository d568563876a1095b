"""The configuration: `toolcrib.toml`, with a profile and the environment applied."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._config.config_file import find_config, read_config
from toolcrib._config.patterns import AllowDenyLists
from toolcrib._config.profiles import apply_profile
from toolcrib._config.values import ValueReader, config_error, referenced_files
from toolcrib._errors import ConfigError, ToolcribError
from toolcrib._grants import user_store
from toolcrib._redaction import redact
from toolcrib._rules import resolve_rule
from toolcrib._schema import Schema, closed_object
from toolcrib._schema.shape import Shape
from toolcrib._schema.wording import InvalidValueError
from toolcrib._storage import user_folder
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
    "require": _STRINGS,
    "read_only": {"type": "boolean"},
    "locked": {"type": "boolean"},
    **_EXECUTOR_LIMITS,
    **_EXECUTOR_FLAGS,
}
# For these, a variable or a flag adds to the file's list instead of replacing it.
ADDITIVE_KEYS = ("deny", "require")
_TABLES = {
    "plugins": _table_of({"type": "object"}),
    "prefixes": _table_of({"type": "string"}),
    "permissions": closed_object({"allow": _STRINGS, "deny": _STRINGS}, []),
}
PROFILE_SCHEMA = closed_object(_PLAIN_KEYS | _TABLES, [])
_FILE = closed_object(_PLAIN_KEYS | _TABLES | {"profiles": _table_of(PROFILE_SCHEMA)}, [])


@dataclass(frozen=True)
class Config:
    """Everything that the user has asked for. Most fields are the file's keys of the same name.

    Attributes:
        env: The environment variables.
        file: The configuration file, if one was read.
        plugins: Each plugin's settings, with `${VAR}` and `${file:PATH}` not yet expanded.
        executor_options: Keyword arguments for `Executor`.
        scripts: The Python files to load as plugins.
        secrets: The text that came from a `${file:PATH}` outside the plugins' settings.
        redefined_by_profile: The plugin tables in which the profile overrides what `use` means.
        selecting_flags: The `--config` and `--profile` with which a command would read the same.
        profile: The name of the profile that was applied, if any.
        written: The file's table as it is written, with all its profiles.
    """

    env: Mapping[str, str] = field(repr=False)
    file: Path | None = None
    allow: Sequence[str] | None = None
    deny: Sequence[str] = ()
    require: Sequence[str] = ()
    read_only: bool = False
    locked: bool = False
    plugins: Mapping[str, Any] = field(default_factory=dict, repr=False)
    prefixes: Mapping[str, str] = field(default_factory=dict)
    permissions: Mapping[str, list[str]] = field(default_factory=dict)
    executor_options: Mapping[str, Any] = field(default_factory=dict)
    scripts: Sequence[Path] = ()
    secrets: Sequence[str] = field(default=(), repr=False)
    redefined_by_profile: Collection[str] = ()
    selecting_flags: Sequence[str] = ()
    profile: str | None = None
    written: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @functools.cached_property
    def lists(self) -> AllowDenyLists:
        return AllowDenyLists.parse(self.allow, self.deny, self.require)

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else Path.cwd()

    @property
    def lock_file(self) -> Path:
        return self.folder / "toolcrib.lock"

    @functools.cached_property
    def protected_paths(self) -> set[Path]:
        """The files that configure toolcrib, whether or not they exist. Plugins add to the set."""
        user = user_folder(self.env)
        paths = [user, user / "toolcrib.toml", user_store(self.env)]  # each may be a link
        if self.file:
            paths += [self.file, self.lock_file]
        paths += referenced_files([dict(self.written), dict(self.plugins)], self.env, self.folder)
        return {path.absolute() for path in paths}

    def with_flags(self, overrides: Mapping[str, Any], scripts: Sequence[Path]) -> "Config":
        """Return a copy with the keys that flags set. The additive ones add to their lists."""
        sums = {key: [*getattr(self, key), *overrides.get(key, ())] for key in ADDITIVE_KEYS}
        return replace(self, scripts=scripts, **{**overrides, **sums})

    def plain_and_prefixed(self, plugin: str, *names: str) -> tuple[str, ...]:
        """Return each tool name as the plugin spells it, and then with the plugin's prefix."""
        prefix = self.prefixes.get(plugin, "")
        return tuple(spelling for name in names for spelling in (name, prefix + name))


class ConfigFile(NamedTuple):
    """The configuration file as it is written, and the name of the profile that was chosen.

    Nothing in it has been checked. Without a file, `path` is None and the table is empty.
    """

    path: Path | None
    table: dict[str, Any]
    profile: str | None
    is_named: bool = False  # by the user, instead of being found

    @property
    def profile_table(self) -> dict[str, Any]:
        """The chosen profile. It is empty if there is no such table."""
        profiles = self.table.get("profiles")
        chosen = profiles.get(self.profile) if isinstance(profiles, dict) else None
        return chosen if isinstance(chosen, dict) else {}

    def with_profile_applied(self) -> dict[str, Any]:
        base = {key: value for key, value in self.table.items() if key != "profiles"}
        return apply_profile(base, self.profile_table)


def open_config(path: Path | None, profile: str | None, env: Mapping[str, str]) -> ConfigFile:
    """Find and parse the file."""
    file = find_config(path, env)
    table = read_config(file) if file else {}
    is_named = bool(path or env.get("TOOLCRIB_CONFIG"))
    return ConfigFile(file, table, profile or env.get("TOOLCRIB_PROFILE") or None, is_named)


def load_config(path: Path | None, profile: str | None, env: Mapping[str, str]) -> Config:
    """Find and read the file, then apply the profile, then the environment."""
    return build_config(open_config(path, profile, env), env)


def build_config(written: ConfigFile, env: Mapping[str, str]) -> Config:
    """Check the file, then apply the profile, then the environment."""
    file = written.path
    _validate(written.table, _FILE, str(file), is_expanded=False)
    _check_profile_exists(written)
    table = written.with_profile_applied()
    plugins = table.pop("plugins", {})  # expanded later, and only for the plugins that are allowed
    table, secrets = _apply_environment(table, env, file)

    options = {key: table.pop(key) for key in _EXECUTOR_FLAGS if key in table}
    # In the file `false` means no limit, which is None for the executor.
    options |= {key: table.pop(key) or None for key in _EXECUTOR_LIMITS if key in table}
    if file and "permissions" in table:
        table["permissions"] = _resolve_rules(table["permissions"], file, secrets)
    flags = ["--config", str(file)] if written.is_named else []
    if written.profile:
        flags += ["--profile", written.profile]
    return Config(
        env,
        file,
        plugins=plugins,
        executor_options=options,
        secrets=secrets,
        redefined_by_profile=_redefined_by_profile(written, env),
        selecting_flags=flags,
        profile=written.profile,
        written=written.table,
        **table,
    )


def _redefined_by_profile(written: ConfigFile, env: Mapping[str, str]) -> list[str]:
    """Return the names that the file defines or requires, and the profile gives another `use`."""
    reader = ValueReader(PROFILE_SCHEMA, env, written.path.parent if written.path else None)
    required = reader.read_value(written.table.get("require", []), _STRINGS)
    in_file = _uses_in(written.table)
    return [
        name
        for name, use in _uses_in(written.profile_table).items()
        if use != in_file.get(name) and (name in in_file or name in required)
    ]


def _uses_in(table: dict[str, Any]) -> dict[str, Any]:
    """Return the value of `use` in each plugin's table that has that key."""
    plugins = table.get("plugins")
    if not isinstance(plugins, dict):
        return {}
    tables = {name: each for name, each in plugins.items() if isinstance(each, dict)}
    return {name: each["use"] for name, each in tables.items() if "use" in each}


def _check_profile_exists(written: ConfigFile) -> None:
    profiles = written.table.get("profiles", {})
    if written.profile and written.profile not in profiles:
        where = f"in {written.path}" if written.path else "(no configuration file was found)"
        hint = suggest(written.profile, profiles, "profiles")
        raise ConfigError(f'There is no profile "{written.profile}" {where}. {hint}')


def read_overrides(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the value of each top-level key whose variable, `TOOLCRIB_KEY`, is set."""
    return ValueReader(closed_object(_PLAIN_KEYS, []), env).read_environment("toolcrib")


def _apply_environment(
    table: dict[str, Any], env: Mapping[str, str], file: Path | None
) -> tuple[dict[str, Any], list[str]]:
    """Apply the variables `TOOLCRIB_KEY`, and fill in the references in the values that they leave.

    Return the new table, and the secrets that were read from files.
    """
    overrides = read_overrides(env)
    for key, value in overrides.items():
        _validate({key: value}, PROFILE_SCHEMA, f"TOOLCRIB_{key.upper()}")
    additions = {key: overrides.pop(key, []) for key in ADDITIVE_KEYS}

    reader = ValueReader(PROFILE_SCHEMA, env, file.parent if file else None)
    remaining = {key: value for key, value in table.items() if key not in overrides}
    expanded = reader.read_table(remaining)
    if reader.missing:
        raise ConfigError(f"{file} uses {' and '.join(reader.missing)}.")
    _validate(expanded, PROFILE_SCHEMA, str(file))
    sums = {key: [*expanded.get(key, ()), *added] for key, added in additions.items()}
    return expanded | overrides | sums, reader.secrets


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


def _resolve_rules(
    lists: dict[str, list[str]], file: Path, secrets: list[str]
) -> dict[str, list[str]]:
    """Check the permission rules, and make their paths start at the file's folder."""
    try:
        return {
            kind: [resolve_rule(rule, file.parent, denies=kind == "deny") for rule in rules]
            for kind, rules in lists.items()
        }
    except ToolcribError as error:
        raise ConfigError(f"{file}, [permissions]: {redact(str(error), secrets)}") from None
