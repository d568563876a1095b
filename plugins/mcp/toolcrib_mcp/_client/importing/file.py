"""Finding the servers in another client's file."""

import enum
import json
import os
import re
from pathlib import Path
from typing import Any

import attrs

from toolcrib import ToolcribError

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


class Dialect(enum.Enum):
    """The family of clients that a file was written for."""

    COMMON = enum.auto()  # Claude Desktop, Claude Code, Cursor and Cline
    VS_CODE = enum.auto()
    OPENCODE = enum.auto()


@attrs.frozen
class Entry:
    """One server in an imported file. Nothing in it has been validated.

    Attributes:
        keys: The object under the server's name. Empty if that is not an object.
        root: The whole file, whose top level may also restrict the server.
        project: Claude Code's settings for the current project, if the file has any.
    """

    name: str
    keys: dict[str, Any] = attrs.field(repr=False)
    dialect: Dialect
    file: Path
    root: dict[str, Any] = attrs.field(repr=False)
    project: dict[str, Any] = attrs.field(repr=False)


def read_entries(file: Path, folder: Path) -> dict[str, Entry]:
    """Return each server's entry, by name.

    Args:
        folder: The project's folder, for a file that has servers for several projects.
    """
    try:
        root = as_object(json.loads(_plain_json(read_text(file))))
    except OSError as error:
        raise ToolcribError(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ToolcribError(f"{file} cannot be read as JSON: {error}.") from None
    project = _find_project(as_object(root.get("projects")), folder.resolve())
    servers = _find_servers(root, project)
    if servers is None:
        raise ToolcribError(f'{file} has no object named "mcpServers", "servers" or "mcp".')
    entries = {}
    for name, value in servers.items():
        keys = _flattened(as_object(value))
        entries[name] = Entry(name, keys, _dialect(root, keys), file, root, project)
    return entries


def read_text(file: Path) -> str:
    """Read a file in a UTF encoding, or else in Windows-1252.

    A statistical encoding detector would misread some short files.
    """
    data = file.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252")


def _find_project(projects: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return Claude Code's settings for a project, which are under its folder or its Git root."""
    for each in (folder, *folder.parents):
        is_root = os.path.exists(each / ".git")
        if is_root or (each == folder and each.as_posix() in projects):
            return as_object(projects.get(each.as_posix()))
    return {}


def _find_servers(root: dict[str, Any], project: dict[str, Any]) -> dict[str, Any] | None:
    if isinstance(root.get("mcpServers"), dict) or "mcpServers" in project:
        return as_object(root.get("mcpServers")) | as_object(project.get("mcpServers"))
    # VS Code's settings.json and opencode 2 have "mcp.servers", and opencode 1 has just "mcp".
    nested = as_object(root.get("mcp")).get("servers")
    for servers in (root.get("servers"), root.get("mcp.servers"), nested, root.get("mcp")):
        # An object that has a "type" is a single server that happens to be named "servers".
        if isinstance(servers, dict) and not isinstance(servers.get("type"), str):
            return servers
    return None


def _dialect(root: dict[str, Any], keys: dict[str, Any]) -> Dialect:
    if "mcpServers" in root or "projects" in root:
        return Dialect.COMMON
    if "servers" not in root and keys.get("type") in ("local", "remote"):
        return Dialect.OPENCODE
    return Dialect.VS_CODE


def _flattened(keys: dict[str, Any]) -> dict[str, Any]:
    """Return the keys, including those that Cline nests under "transport"."""
    return as_object(keys.get("transport")) | keys


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _plain_json(text: str) -> str:
    """Remove the comments and trailing commas that VS Code allows. Line numbers do not change."""
    text = re.sub(r"\r\n?", "\n", text)
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return _TRAILING_COMMA.sub(lambda found: found[1] or "", text)
