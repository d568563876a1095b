"""The `mcpServers` files of other clients, as those clients write them."""

import json
import os
import re
from pathlib import Path
from typing import Any

import attrs

from toolcrib import PluginHost, ToolcribError
from toolcrib_mcp._settings import Server

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*[\s\S]*?\*/")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_KINDS = (None, "stdio", "http", "streamable-http", "streamableHttp")
_WORDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}


def read_entries(file: Path) -> dict[str, Any]:
    """Each server's entry, by name."""
    try:
        table = json.loads(_plain_json(_decoded(file.read_bytes())))
    except OSError as error:
        raise ToolcribError(f"{file} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ToolcribError(f"{file} cannot be read as JSON: {error}.") from None
    entries = table.get("mcpServers", table.get("servers")) if isinstance(table, dict) else None
    if not isinstance(entries, dict):
        raise ToolcribError(f'{file} has no object named "mcpServers" or "servers".')
    return entries


def is_disabled(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("disabled") is True


def to_server(entry: Any, own: Server, host: PluginHost) -> Server:
    """The entry, amended by `own`. The keys that only other clients know are passed over."""

    def text(value: Any) -> str:
        if not isinstance(value, str | int | float):
            raise ValueError("it has a list, an object or null where text must be")
        value = value if isinstance(value, str) else json.dumps(value)
        if "${input:" in value:
            raise ValueError("it uses ${input:...}, which only VS Code can ask for")
        # The spellings of Cursor and VS Code.
        value = value.replace("${env:", "${").replace("${workspaceFolder}", str(host.folder))
        return host.expand(value.replace("${userHome}", os.path.expanduser("~")))

    def part(key: str, kind: type[Any]) -> Any:
        if not isinstance(value := entry.get(key) or kind(), kind):
            raise ValueError(f'its "{key}" must be {_WORDS[kind]}')
        return value

    def table(key: str, changes: Any) -> dict[str, str]:
        return {k: text(v) for k, v in part(key, dict).items() if k not in changes} | dict(changes)

    if not isinstance(entry, dict) or not (entry.get("command") or entry.get("url")):
        raise ValueError('it has neither a "command" nor a "url"')
    if entry.get("type") not in _KINDS:
        raise ValueError("its type is neither stdio nor Streamable HTTP")
    if not entry.get("command"):
        return attrs.evolve(own, url=text(part("url", str)), headers=table("headers", own.headers))
    return attrs.evolve(
        own,
        command=text(part("command", str)),
        args=own.args or [*map(text, part("args", list))],
        env=table("env", own.env),
        cwd=own.cwd or Path(text(part("cwd", str))).expanduser(),
    )


def _decoded(data: bytes) -> str:
    """Decode Unicode or Windows-1252. A statistical detector would misread some short files."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.decode("cp1252")


def _plain_json(text: str) -> str:
    """VS Code allows comments and trailing commas. Lines keep their numbers."""
    text = re.sub(r"\r\n?", "\n", text)
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return _LAST_COMMA.sub(lambda found: found[1] or "", text)
