"""Configured values: `${VAR}`, `${file:PATH}`, the variables that override keys, and paths."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolcrib._config.secret_files import read_secret_file
from toolcrib._errors import ConfigError
from toolcrib._schema import Schema, expand, union_alternatives
from toolcrib._schema.decoding import read_typed
from toolcrib._schema.wording import Fault
from toolcrib._storage import as_file_name, describe_error

_REFERENCE = re.compile(
    r"""
    \$ (?P<escape> \$? )  # a second dollar sign makes it plain text
    \{
    (?:
        # A path may contain variables. In ${file:-x}, "file" is the name of a variable.
        file: (?!-) (?P<path> (?: \$\{ \w+ (?: :- [^}]* )? \} | [^{}] )*? )
        | (?P<variable> \w+ )
    )
    (?: :- (?: (?P<default_file> \$\{ file: [^{}]* \} ) | (?P<default> [^}]* ) ) )?
    \}
    """,
    re.VERBOSE,
)
_SMALLEST_SECRET_NUMBER = 100

# In a list, `{ITEMS_OF: "${VAR}"}` stands for all the items of the list that the variable holds.
# Adding a profile's list to the file's makes these, since that happens before any expansion.
ITEMS_OF = "$items_of"


class ValueReader:
    """Reads configured values as the types that a schema gives them.

    Args:
        folder: Where relative paths start. By default they are left relative.

    Attributes:
        variables: The names of the variables whose text has been filled in so far.
        unset: The names of the variables that were referred to, but are not set.
        files: The paths of the files whose text has been filled in.
        unreadable: The cause for each file that was referred to, but cannot be used.
        secrets: The texts that came from files.
    """

    def __init__(self, schema: Schema, env: Mapping[str, str], folder: Path | None = None) -> None:
        self._root = schema
        self._env = env
        self._folder = folder
        self.variables: list[str] = []
        self.unset: list[str] = []
        self.files: list[str] = []
        self.unreadable: dict[str, str] = {}
        self.secrets: list[str] = []
        self._empty_paths: list[str] = []

    @property
    def missing(self) -> list[str]:
        """A phrase for each unset variable and unusable file. It can follow "needs" or "uses"."""
        variables = [f"the variable {name}, which is not set" for name in self.unset]
        files = [
            f"the file {path}, which cannot be read ({cause})"
            for path, cause in self.unreadable.items()
        ]
        paths = [f"a path in {written}, which is empty" for written in self._empty_paths]
        return variables + files + paths

    def read_table(self, table: Mapping[str, Any]) -> dict[str, Any]:
        """Return the table with its references filled in, and its relative paths resolved."""
        return dict(self.read_value(table, self._root))

    def read_value(self, value: Any, schema: Schema) -> Any:
        """Like `read_table`, for one part of a table and its part of the schema."""
        return self._read(value, schema, self._folder, expands=True)

    def read_environment(self, prefix: str) -> dict[str, Any]:
        """Return a value for each key of the schema whose variable, `PREFIX_KEY`, is set."""
        values = {
            key: read_typed(self._env[variable], schema, self._root)
            for key, schema in self._root.get("properties", {}).items()
            if (variable := variable_name(prefix, key)) in self._env
        }
        return dict(self._read(values, self._root, None, expands=False))

    def expand_variables(self, text: str) -> str:
        """Return the text with `${VAR}` and `${file:PATH}` filled in, or else their defaults."""
        if "${file:" in _REFERENCE.sub("", text):  # or it would be taken for the secret itself
            self.unreadable["in ${file:...}"] = "the reference lacks its closing brace"
        return _REFERENCE.sub(self._substitute, text)

    def _read(self, value: Any, schema: Any, folder: Path | None, *, expands: bool) -> Any:
        if expands and isinstance(value, str) and ("${file:" in value or _REFERENCE.search(value)):
            value = self._read_references(value, expand(schema, self._root))
            expands = False  # what a variable or a file holds is not expanded again
        schema = schema_for(value, schema, self._root)
        if isinstance(value, dict):
            properties, others = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                key: self._read(item, properties.get(key, others), folder, expands=expands)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return self._read_list(value, schema, folder, expands=expands)
        if isinstance(value, str) and value and schema.get("format") == "path":
            return _resolve_path(value, folder)
        return value

    def _read_list(
        self, written: list[Any], schema: Schema, folder: Path | None, *, expands: bool
    ) -> Any:
        parts = []
        for item in written:
            if (reference := list_reference(item)) is not None:
                parts.append(self._read(reference, schema, folder, expands=expands))
            else:
                parts.append([self._read(item, schema.get("items"), folder, expands=expands)])
        if others := [part for part in parts if not isinstance(part, list)]:
            return others[-1]  # either the key takes no list, or validation will refuse this
        return [item for part in parts for item in part]

    def _read_references(self, written: str, schema: Schema) -> Any:
        files_before = len(self.files)
        text = self.expand_variables(written)
        value = read_typed(text, schema, self._root) if schema else text
        is_path = schema_for(value, schema, self._root).get("format") == "path"
        if is_path and value == "" and ":-" not in written and not self.missing:
            self._empty_paths.append(written)  # it would mean the working folder
        if len(self.files) > files_before and not isinstance(value, str):
            self.secrets += texts_in(value)  # a message may quote one item of a list or a table
        return value

    def _substitute(self, reference: re.Match[str]) -> str:
        if reference["escape"]:
            return reference[0][1:]
        is_required = reference["default"] is None and reference["default_file"] is None
        if reference["variable"]:
            text = self._variable_text(reference["variable"], is_required=is_required)
        else:
            text = self._file_text(reference["path"], is_required=is_required)
        if not text and reference["default_file"]:
            return self.expand_variables(reference["default_file"])
        return text or reference["default"] or ""

    def _variable_text(self, name: str, *, is_required: bool) -> str:
        text = self._env.get(name)
        if text:
            self.variables.append(name)
        elif text is None and is_required and name not in self.unset:
            self.unset.append(name)
        return text or ""

    def _file_text(self, written_path: str, *, is_required: bool) -> str:
        path_reader = ValueReader({}, self._env, self._folder)
        path = _resolve_path(path_reader.expand_variables(written_path), self._folder)
        if path_reader.unset:  # without the variable, the path would name another file
            self.unset += [name for name in path_reader.unset if name not in self.unset]
            return ""
        try:
            text = read_secret_file(path)
        except (OSError, ValueError) as error:
            # A default stands in for a file that is absent, but never for one that is faulty.
            if is_required or not isinstance(error, FileNotFoundError):
                self.unreadable[os.path.abspath(path)] = describe_error(error)
            return ""
        self.files.append(os.path.abspath(path))
        self.secrets.append(text.strip())
        return text


def referenced_files(value: Any, env: Mapping[str, str], folder: Path) -> Iterator[Path]:
    """Yield the path of each `${file:PATH}` in a JSON value, without reading the file."""
    for reference in (found for text in texts_in(value) for found in _REFERENCE.finditer(text)):
        if reference["escape"]:
            continue
        if reference["path"]:
            reader = ValueReader({}, env, folder)
            path = reader.expand_variables(reference["path"])
            if path and not reader.unset:
                yield Path(_resolve_path(path, folder))
        yield from referenced_files(reference["default_file"], env, folder)


def list_reference(item: Any) -> str | None:
    """Return the text of an `ITEMS_OF` item, or None for an ordinary item of a list."""
    return item.get(ITEMS_OF) if isinstance(item, dict) else None


def _resolve_path(path: str, folder: Path | None) -> str:
    return os.path.join(folder or "", os.path.expanduser(as_file_name(path)))


def texts_in(value: Any) -> Iterator[str]:
    """Yield each text in a JSON value, apart from the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def schema_for(value: Any, subschema: Any, root: Schema) -> Schema:
    """Return a subschema with its `$ref` followed. Of a union, return the alternative that fits."""
    schema = expand(subschema, root)
    for arm in union_alternatives(schema):
        alternative = expand(arm, root)
        if _fits(value, alternative):
            return alternative
    return schema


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


def plugin_variable(plugin: str, key: str = "") -> str:
    """Return the variable for a plugin's setting, or without a key what they all start with."""
    return variable_name(f"toolcrib_{plugin}", key)


def config_error(place: str, faults: list[Fault]) -> ConfigError:
    """Return an error that lists the faults. Of the values, it shows only small numbers."""
    lines = [fault.describe(show_value=_is_safe_to_show(fault.got)) for fault in faults]
    if len(lines) == 1:
        return ConfigError(f"{place}: {lines[0]}")
    return ConfigError(f"{place}: " + "".join(f"\n- {line}" for line in lines))


def _is_safe_to_show(value: Any) -> bool:
    return type(value) in (int, float) and value < _SMALLEST_SECRET_NUMBER
