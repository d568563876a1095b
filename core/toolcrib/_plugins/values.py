"""Configured values: `${VAR}`, the variables that override keys, and relative paths."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._schema import Schema, expand, union_alternatives
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.wording import Fault
from toolcrib._storage import as_file_name

# ${NAME} or ${NAME:-default}. A second dollar sign before it makes it plain text.
_VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
_SMALLEST_SECRET_NUMBER = 100


class ValueReader:
    """Reads configured values as the types that a schema gives them.

    Attributes:
        unset: The names of the variables that were referred to so far, but are not set.
    """

    def __init__(self, schema: Schema, env: Mapping[str, str]) -> None:
        self._root = schema
        self._env = env
        self.unset: list[str] = []

    def read_table(self, table: Mapping[str, Any], folder: Path | None) -> dict[str, Any]:
        """Return the table with its variables expanded, and relative paths starting at `folder`."""
        return dict(self._read(table, self._root, folder, expands=True))

    def read_environment(self, prefix: str) -> dict[str, Any]:
        """Return a value for each key of the schema whose variable, `PREFIX_KEY`, is set."""
        values = {
            key: read_typed(self._env[variable], schema, self._root)
            for key, schema in self._root.get("properties", {}).items()
            if (variable := variable_name(prefix, key)) in self._env
        }
        return dict(self._read(values, self._root, None, expands=False))

    def expand_variables(self, text: str) -> str:
        """Return the text with `${VAR}` and `${VAR:-default}` filled in."""
        return _VARIABLE.sub(self._substitute, text)

    def _read(self, value: Any, schema: Any, folder: Path | None, *, expands: bool) -> Any:
        schema = expand(schema, self._root)
        if expands and isinstance(value, str) and _VARIABLE.search(value):
            text = self.expand_variables(value)
            value = read_typed(text, schema, self._root) if schema else text
            expands = False  # what a variable holds is not expanded again
        schema = self._alternative_for(value, schema)
        if isinstance(value, dict):
            properties, others = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                key: self._read(item, properties.get(key, others), folder, expands=expands)
                for key, item in value.items()
            }
        if isinstance(value, list):
            items = schema.get("items")
            return [self._read(item, items, folder, expands=expands) for item in value]
        if isinstance(value, str) and value and schema.get("format") == "path":
            return os.path.join(folder or "", os.path.expanduser(as_file_name(value)))
        return value

    def _alternative_for(self, value: Any, schema: Schema) -> Schema:
        """If the schema is a union, return the alternative that fits the value."""
        for arm in union_alternatives(schema):
            alternative = expand(arm, self._root)
            if _fits(value, alternative):
                return alternative
        return schema

    def _substitute(self, match: re.Match[str]) -> str:
        is_escaped, name, default = match.groups()
        if is_escaped:
            return match[0][1:]
        if default is not None:
            return self._env.get(name) or default
        if name not in self._env and name not in self.unset:
            self.unset.append(name)
        return self._env.get(name, "")


def _fits(value: Any, schema: Schema) -> bool:
    if isinstance(value, dict):
        return schema.get("type") == "object"
    if isinstance(value, list):
        return schema.get("type") == "array"
    if isinstance(value, str) and schema.get("type") == "string":
        # A pattern is what distinguishes a URL from a path.
        return re.search(schema.get("pattern", ""), value) is not None
    return False


def variable_name(prefix: str, key: str) -> str:
    """Return the environment variable for a key, such as `TOOLCRIB_MY_API_TOKEN`."""
    return re.sub(r"\W", "_", f"{prefix}_{key}").upper()


def config_error(place: str, faults: list[Fault]) -> ConfigError:
    """Return an error that lists the faults. Of the values, it shows only small numbers."""
    lines = [fault.describe(show_value=_is_safe_to_show(fault.got)) for fault in faults]
    if len(lines) == 1:
        return ConfigError(f"{place}: {lines[0]}")
    return ConfigError(f"{place}: " + "".join(f"\n- {line}" for line in lines))


def _is_safe_to_show(value: Any) -> bool:
    return type(value) in (int, float) and value < _SMALLEST_SECRET_NUMBER
