"""Configured values: `${VAR}`, variables that override them, and paths."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolcrib._errors import ConfigError
from toolcrib._schema import Schema, arms, expand
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.wording import Fault

_REFERENCE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")


class Reader:
    """Reads values as the types of one schema. `unset` gathers the variables that were missing."""

    def __init__(self, root: Schema, env: Mapping[str, str]) -> None:
        self._root, self._env = root, env
        self.unset: list[str] = []

    def from_file(self, table: Mapping[str, Any], folder: Path | None) -> dict[str, Any]:
        """Expand `${VAR}` and `${VAR:-default}`, and start relative paths at `folder`."""
        return dict(self._read(table, self._root, folder, expands=True))

    def from_environment(self, prefix: str) -> dict[str, Any]:
        values = {
            key: read_typed(self._env[variable], schema, self._root)
            for key, schema in self._root.get("properties", {}).items()
            if (variable := variable_name(prefix, key)) in self._env
        }
        return dict(self._read(values, self._root, None, expands=False))

    def _read(self, value: Any, schema: Any, folder: Path | None, *, expands: bool) -> Any:
        schema = expand(schema, self._root)
        if isinstance(value, str) and expands and _REFERENCE.search(value):
            text = _REFERENCE.sub(self._substitute, value)
            value = read_typed(text, schema, self._root) if schema else text
            expands = False
        kind = (
            "object"
            if isinstance(value, dict)
            else "array"
            if isinstance(value, list)
            else "string"
        )
        options = (expand(arm, self._root) for arm in arms(schema))
        schema = next((o for o in options if o.get("type") == kind and _has_form(value, o)), schema)
        if isinstance(value, dict):
            properties, rest = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                k: self._read(v, properties.get(k, rest), folder, expands=expands)
                for k, v in value.items()
            }
        if isinstance(value, list):
            return [
                self._read(item, schema.get("items"), folder, expands=expands) for item in value
            ]
        if isinstance(value, str) and value and schema.get("format") == "path":
            if sys.getfilesystemencoding() == "ascii":  # the C locale, where names are still UTF-8
                value = os.fsdecode(value.encode(errors="surrogateescape"))
            return os.path.join(folder or "", os.path.expanduser(value))
        return value

    def _substitute(self, match: re.Match[str]) -> str:
        escape, name, default = match.groups()
        if escape:
            return match[0][1:]
        if default is not None:
            return self._env.get(name) or default
        if name not in self._env and name not in self.unset:
            self.unset.append(name)
        return self._env.get(name, "")


def _has_form(value: Any, schema: Schema) -> bool:
    """In a union, a pattern tells a URL from a path."""
    return not isinstance(value, str) or re.search(schema.get("pattern", ""), value) is not None


def variable_name(prefix: str, key: str) -> str:
    return re.sub(r"\W", "_", f"{prefix}_{key}").upper()


def config_error(place: str, faults: list[Fault]) -> ConfigError:
    """Values are left out, since any but a small number may be a secret."""
    lines = [f.describe(show_value=type(f.got) in (int, float) and f.got < 100) for f in faults]
    return ConfigError(f"{place}: " + ("\n- ".join(["", *lines]) if len(lines) > 1 else lines[0]))
