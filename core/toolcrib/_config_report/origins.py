"""Listing the values of one configured table, each with where it came from."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from toolcrib._config.config import ConfigFile
from toolcrib._config.profiles import Key, adds_up
from toolcrib._config.values import ValueReader, list_reference, schema_for
from toolcrib._config_report.masking import MASK, Masker, is_secret_name, schema_of_key
from toolcrib._schema import expand

SourceKind = Literal["default", "file", "profile", "variable", "flag", "expansion", "secret_file"]


class Source(NamedTuple):
    """One place that a value came from.

    Attributes:
        kind: "variable" is one that overrides a key, and "expansion" one that a `${VAR}` names.
        name: The path of the file, or the name of the profile, the variable or the flag.
    """

    kind: SourceKind
    name: str | None = None


DEFAULT = Source("default")


class Entry(NamedTuple):
    """One value of the effective configuration.

    Attributes:
        value: JSON data with its secrets masked. If a reference in it is missing, it is as written.
        missing: A phrase for each `${VAR}` or `${file:PATH}` in it that cannot be filled in.
    """

    key: Key
    value: Any
    sources: tuple[Source, ...]
    missing: tuple[str, ...] = ()


class Tracer(NamedTuple):
    """Makes the entries for the top-level keys, or for one plugin's settings."""

    written: ConfigFile
    env: Mapping[str, str]
    masker: Masker

    def from_file(self, key: Key, value: Any, schema: Any) -> Iterator[Entry]:
        """Yield the entry for a value in the file, or one for each key if it is a table.

        A secret table is one entry, since even its keys may be secret.
        """
        table_schema = schema_for(value, schema, self.masker.root)
        is_table = isinstance(value, dict) and table_schema.get("type", "object") == "object"
        if not is_table or not value or self.masker.is_secret(key[-1], value, schema):
            yield self._expanded(key, value, schema)
            return
        properties = table_schema.get("properties", {})
        for name in {**properties, **value}:
            subschema = schema_of_key(name, table_schema)
            if name in value:
                yield from self.from_file((*key, name), value[name], subschema)
            elif "default" in (field := expand(subschema, self.masker.root)):
                yield self.from_elsewhere((*key, name), field["default"], subschema, DEFAULT)

    def from_elsewhere(self, key: Key, value: Any, schema: Any, source: Source) -> Entry:
        """Return the entry for a default, a variable or a flag. These are not expanded."""
        return Entry(key, self.masker.mask(key[-1], value, schema), (source,))

    def _expanded(self, key: Key, as_written: Any, schema: Any) -> Entry:
        file = self.written.path
        reader = ValueReader(self.masker.root, self.env, file.parent if file else None)
        value = reader.read_value(as_written, schema)
        if reader.missing:
            if isinstance(as_written, list):
                as_written = [list_reference(item) or item for item in as_written]
            shown = self.masker.mask(key[-1], as_written, schema)
        elif reader.files or any(map(is_secret_name, reader.variables)):
            shown = MASK if value != "" else value
        else:
            shown = self.masker.mask(key[-1], value, schema)
        sources = [
            *places_in_file(self.written, key),
            *(Source("expansion", name) for name in [*reader.variables, *reader.unset]),
            *(Source("secret_file", path) for path in [*reader.files, *reader.unreadable]),
        ]
        return Entry(key, shown, tuple(dict.fromkeys(sources)), tuple(reader.missing))


def places_in_file(written: ConfigFile, key: Key) -> list[Source]:
    """Return whether a key is set by the file's own tables or by the profile.

    Both set a table that they both have, since tables are merged, and a list that adds up.
    """
    in_file, in_profile = _look_up(written.table, key), _look_up(written.profile_table, key)
    is_merged = isinstance(in_file, dict) and isinstance(in_profile, dict)
    is_sum = adds_up(key, in_file, in_profile)
    sources = []
    if in_file is not None and (in_profile is None or is_merged or is_sum):
        sources.append(Source("file", str(written.path)))
    if in_profile is not None:
        sources.append(Source("profile", written.profile))
    return sources


def _look_up(table: Any, key: Key) -> Any:
    """Return the value of a nested key, or None, which TOML does not have, if it is absent."""
    for name in key:
        table = table.get(name) if isinstance(table, dict) else None
    return table
