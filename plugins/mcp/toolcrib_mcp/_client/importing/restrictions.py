"""The keys of an imported file that restrict a server.

If a restriction cannot be applied, the server is left out.
"""

import fnmatch
import re
from collections.abc import Callable
from typing import Any

from toolcrib_mcp._client.importing import opencode
from toolcrib_mcp._client.importing.file import Entry, as_object

_DENY_LISTS = ("disabledTools", "excludeTools")
_ALLOW_LISTS = ("tools", "includeTools", "enabledTools", "allowedTools")
_UNDERSTOOD = {*_DENY_LISTS, *_ALLOW_LISTS, "disabled", "enabled", "sandboxEnabled", "sandbox"}

# Clients keep adding keys, so an unknown key is judged by its name and its value.
_FORBIDDING = re.compile("deny|denied|disable|exclude|block|restrict|sandbox|only", re.IGNORECASE)
_PERMITTING = re.compile("allow|enable|include|permission|(^|is_?)active", re.IGNORECASE)
# These only turn off the other client's approval prompts.
_ABOUT_PROMPTS = re.compile("autoApprove|alwaysAllow", re.IGNORECASE)


def is_disabled(entry: Entry) -> bool:
    """Return whether the file turns the whole server off."""
    if entry.keys.get("disabled") is True or entry.keys.get("enabled") is False:
        return True
    root, section = entry.root, as_object(entry.root.get("mcp"))
    if root.get("chat.mcp.enabled") is False or root.get("chat.mcp.access") == "none":
        return True
    denied = [table.get("disabledMcpServers") for table in (root, entry.project)]
    denied += [root.get("deniedMcpServers"), section.get("excluded")]
    return (
        any(entry.name in _names_in(each) for each in denied)
        or any(_is_missing_from(each, entry.name) for each in _allowed_servers(entry))
        or _matches(f"mcp__{entry.name}", _denied_by_claude(entry))
        or opencode.denies_server(entry)
    )


def check_restrictions(entry: Entry) -> None:
    """Raise ValueError if the entry has a restriction that toolcrib cannot apply."""
    if entry.keys.get("sandboxEnabled") and not entry.keys.get("command"):
        raise ValueError('it has "sandboxEnabled", and only a program can run in a sandbox')
    for key in ("disabled", "enabled", "sandboxEnabled"):
        if not isinstance(entry.keys.get(key), bool | None):
            raise ValueError(f'its "{key}" must be true or false')
    advice = "To use the server, give it a command or a url in toolcrib.toml"
    denied = _names_in(entry.root.get("deniedMcpServers"))
    for allowed in map(_names_in, _allowed_servers(entry)):
        if "" in denied or ("" in allowed and entry.name not in allowed):
            raise ValueError(f"the file allows or denies servers by more than their name. {advice}")
    for key, value in entry.keys.items():
        if key not in _UNDERSTOOD and _may_restrict(key, value):
            raise ValueError(
                f'toolcrib does not know its key "{key}", which may restrict it. {advice}'
            )


def tool_filter(entry: Entry) -> Callable[[str], bool]:
    """Return a function that says whether the file allows a tool, given the server's name for it.

    Raises:
        ValueError: A list of tools has the wrong type.
    """
    denied = [name for key in _DENY_LISTS for name in _tool_list(entry, key) or ()]
    denied += _names_in(entry.root.get("excludeTools"))
    allow_lists = [names for key in _ALLOW_LISTS if (names := _tool_list(entry, key)) is not None]

    def is_enabled(tool: str) -> bool:
        return (
            not _matches(tool, denied)
            and not _matches(f"mcp__{entry.name}__{tool}", _denied_by_claude(entry))
            and all(_matches(tool, allowed) for allowed in allow_lists)
            and opencode.allows_tool(entry, tool)
        )

    return is_enabled


def _allowed_servers(entry: Entry) -> list[Any]:
    return [entry.root.get("allowedMcpServers"), as_object(entry.root.get("mcp")).get("allowed")]


def _is_missing_from(allowed: Any, name: str) -> bool:
    """Return whether an allow-list certainly excludes a server.

    A rule without a name might match the server. `check_restrictions` reports that case.
    """
    names = _names_in(allowed)
    return isinstance(allowed, list) and name not in names and "" not in names


def _may_restrict(key: str, value: Any) -> bool:
    """Return whether an unknown key looks like a restriction."""
    if _ABOUT_PROMPTS.search(key):
        return False
    if _FORBIDDING.search(key):
        return bool(value)
    return bool(_PERMITTING.search(key)) and value is not True and value is not None


def _denied_by_claude(entry: Entry) -> list[str]:
    return _names_in(as_object(entry.root.get("permissions")).get("deny"))


def _tool_list(entry: Entry, key: str) -> list[str] | None:
    listed = entry.keys.get(key)
    if listed is None:
        return None
    names = _names_in([listed] if listed == "*" else listed)
    if "" in names or not (names or listed == []):
        raise ValueError(f'its "{key}" must be a list of names')
    return names


def _names_in(listed: Any) -> list[str]:
    """Return the names in a list of strings or objects. An item without a name becomes ""."""
    names = []
    for item in listed if isinstance(listed, list) else ():
        name = item.get("serverName", item.get("name")) if isinstance(item, dict) else item
        names.append(name if isinstance(name, str) else "")
    return names


def _matches(name: str, patterns: list[str]) -> bool:
    return name in patterns or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)
