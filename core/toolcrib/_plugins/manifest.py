"""`toolcrib-manifest.json`: what a publisher says that a plugin provides.

The file comes from a package that nobody has trusted yet, so reading it is defensive.
"""

import json
import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema
from toolcrib._storage import describe_error, write_atomically

_FORMAT_VERSION = 1
_MAX_BYTES = 10_000_000
_MAX_DEPTH = 100
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH} levels deep"


class ManifestError(ToolcribError):
    """A manifest cannot be used. The message is a clause that says why, and quotes none of it."""


class NewerManifestError(ManifestError):
    """A later release wrote the file, so this one must not overwrite it."""


class SettingEntry(NamedTuple):
    """One setting of a plugin.

    Attributes:
        type: The type in words, such as "integer (above 0)".
        default: None if the default is None, secret or computed, or if the setting is required.
    """

    name: str
    type: str
    default: Any
    description: str
    secret: bool
    required: bool


class ToolEntry(NamedTuple):
    """One tool of a plugin, as a model would see it."""

    name: str
    description: str
    schema: Schema


class Manifest(NamedTuple):
    """What a plugin provides, apart from what its distribution's metadata already says.

    Attributes:
        requires: The plugins that must be allowed with it.
        aliases: The former names of each tool that has some.
    """

    hooks: tuple[str, ...] = ()
    settings: tuple[SettingEntry, ...] = ()
    tools: tuple[ToolEntry, ...] = ()
    tools_depend_on_settings: bool = False
    requires: tuple[str, ...] = ()
    aliases: Mapping[str, list[str]] = {}


def map_texts(manifest: Manifest, change: Callable[[str], str]) -> Manifest:
    """Return a copy with `change` applied to each string in descriptions, defaults and schemas."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list):
            return [changed(item) for item in value]
        return change(value) if isinstance(value, str) else value

    settings = tuple(
        each._replace(description=change(each.description), default=changed(each.default))
        for each in manifest.settings
    )
    tools = tuple(
        each._replace(description=change(each.description), schema=changed(each.schema))
        for each in manifest.tools
    )
    return manifest._replace(settings=settings, tools=tools)


def _manifest_text(manifest: Manifest) -> str:
    """Return the content of the file. It is ASCII, so a reviewer sees every character."""
    content: dict[str, object] = {
        "version": _FORMAT_VERSION,
        "hooks": manifest.hooks,
        "settings": [setting._asdict() for setting in manifest.settings],
        "tools_depend_on_settings": manifest.tools_depend_on_settings,
        "tools": [tool._asdict() for tool in manifest.tools],
    }
    optional = {"requires": manifest.requires, "aliases": manifest.aliases}
    content |= {key: value for key, value in optional.items() if value}
    return json.dumps(content, indent=2) + "\n"


def write_manifest(file: Path, manifest: Manifest) -> None:
    """Replace the file, whole or not at all."""
    try:
        write_atomically(file, _manifest_text(manifest), is_private=False)
    except OSError as error:
        raise ToolcribError(f"{file} cannot be written: {describe_error(error)}.") from None


def read_manifest(file: Path) -> Manifest | None:
    """Return the content of a manifest, or None if there is no such file.

    Raises:
        ManifestError: The file is unreadable, damaged, too large or in a newer format.
    """
    try:
        # A link could lead to any of the user's files, and opening a FIFO would block.
        if not stat.S_ISREG(os.lstat(file).st_mode):
            raise ManifestError("it is not a regular file")
        with file.open("rb") as stream:
            data = stream.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ManifestError(describe_error(error)) from None
    if len(data) > _MAX_BYTES:
        raise ManifestError(f"it is larger than {_MAX_BYTES // 1_000_000} MB")
    return _parse(_decode(data))


def _decode(data: bytes) -> object:
    try:
        content = json.loads(data)
        _check_depth(content)
        json.dumps(content, allow_nan=False)  # Python reads NaN, but `--json` must not print it
    except RecursionError:
        raise ManifestError(_TOO_DEEP) from None
    except ValueError:
        raise ManifestError("it is not valid JSON") from None
    return content


def _check_depth(value: object, depth: int = 0) -> None:
    if isinstance(value, dict | list):
        if depth == _MAX_DEPTH:
            raise ManifestError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)


def _parse(content: object) -> Manifest:
    match content:
        case {"version": int(version)} if version > _FORMAT_VERSION:
            raise NewerManifestError("a newer toolcrib wrote it, so upgrade toolcrib")
        case {
            "version": 1,
            "hooks": list(hooks),
            "settings": list(settings),
            "tools": list(tools),
            "tools_depend_on_settings": bool(tools_depend_on_settings),
            **optional,
        } if isinstance(aliases := optional.get("aliases", {}), dict):
            return Manifest(
                tuple(_parse_names(hooks)),
                tuple(map(_parse_setting, settings)),
                tuple(map(_parse_tool, tools)),
                tools_depend_on_settings,
                tuple(_parse_names(optional.get("requires", []))),
                {tool: _parse_names(names) for tool, names in aliases.items()},
            )
    raise ManifestError("a key is missing or has the wrong type")


def _parse_names(names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ManifestError("a key is missing or has the wrong type")
    return names


def _parse_setting(entry: object) -> SettingEntry:
    match entry:
        case {
            "name": str(name),
            "type": str(type_words),
            "default": default,
            "description": str(description),
            "secret": bool(secret),
            "required": bool(required),
        }:
            shown_default = None if secret else default
            return SettingEntry(name, type_words, shown_default, description, secret, required)
    raise ManifestError("a key of a setting is missing or has the wrong type")


def _parse_tool(entry: object) -> ToolEntry:
    match entry:
        case {"name": str(name), "description": str(description), "schema": dict(schema)}:
            return ToolEntry(name, description, schema)
    raise ManifestError("a key of a tool is missing or has the wrong type")
