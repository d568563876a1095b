"""Expanding the variables in another client's file, such as `${env:NAME}`."""

import json
import os
import re
from typing import Any

from toolcrib import PluginHost
from toolcrib_mcp._client.importing.file import Dialect, Entry

_EDITOR_ONLY = re.compile(r"\$\{(input|command|config|workspaceFolder):(?!-)")
_OPENCODE_VARIABLE = re.compile(r"(?<!\$)\{(env|file):([^{}]+)\}")


def expand(value: Any, entry: Entry, host: PluginHost) -> str:
    """Return a value of the entry as text, with its variables filled in.

    Raises:
        ValueError: The value is not text, or has a variable that only VS Code can fill in.
        NeedsSettingsError: A variable is not set.
    """
    if not isinstance(value, str | int | float):
        raise ValueError("it has a list, an object or null where text must be")
    text = value if isinstance(value, str) else json.dumps(value)
    if found := _EDITOR_ONLY.search(text):
        raise ValueError(f"it uses ${{{found[1]}:...}}, which only VS Code can fill in")
    if entry.dialect is Dialect.OPENCODE:
        text = _OPENCODE_VARIABLE.sub(lambda found: _to_toolcrib_syntax(found, entry), text)
    for name, replacement in _editor_variables(host).items():
        text = text.replace(f"${{{name}}}", replacement)
    return host.expand(text.replace("${env:", "${"))


def expand_home(text: str) -> str:
    """Expand a leading `~` that stands for the home folder. As in VS Code, `~name` is kept."""
    return os.path.expanduser(text) if re.match(r"~($|[/\\])", text) else text


def _editor_variables(host: PluginHost) -> dict[str, str]:
    return {
        "workspaceFolder": str(host.folder),
        "workspaceRoot": str(host.folder),
        "workspaceFolderBasename": host.folder.name,
        "userHome": os.path.expanduser("~"),
        "pathSeparator": os.sep,
        "/": os.sep,
    }


def _to_toolcrib_syntax(found: re.Match[str], entry: Entry) -> str:
    kind, name = found.groups()
    if kind == "env":
        return f"${{{name}}}"
    return f"${{file:{entry.file.parent.absolute() / expand_home(name)}}}"
